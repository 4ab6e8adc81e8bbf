"""The ranking of flaky tests, and the quarantine: in a terminal, and as a page."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from greenproof.flakes.history import RECENT_RUNS
from greenproof.model.text import duration, plural
from greenproof.report.console import Page

_IN_A_TERMINAL, _ON_A_PAGE = 20, 200
Keys = Mapping[str, Any]


def say(text: str) -> None:
    Page(sys.stdout).line(text)


def print_history(keys: Keys) -> None:
    page, flaky = Page(sys.stdout), _flaky(keys)
    page.line((_summary(keys), "bold"))
    for entry in flaky[:_IN_A_TERMINAL]:
        page.line()
        page.line((entry["test"], "bold"), wrap=False)
        counts = f"{plural(entry['flaky_failures'], 'flake')} in {plural(entry['runs'], 'run')}"
        page.line(f"{counts}: {_rate(entry)} ({_interval(entry)}).", indent=2)
        lost = f", and {duration(entry['seconds_lost'])} lost" if entry["seconds_lost"] else ""
        page.line(
            f"Seen from {entry['first_seen'][:10]} to {entry['last_seen'][:10]}{lost}.", indent=2
        )
        if entry["quarantine"]:
            page.line(_terms(entry["quarantine"]), indent=2)
    if more := len(flaky[_IN_A_TERMINAL:]):
        page.line()
        page.line(f"And {more:,} more, which --json lists.")


def print_quarantine(entries: Sequence[Keys]) -> None:
    page = Page(sys.stdout)
    if not entries:
        page.line("No test is in quarantine.")
    for entry in entries:
        page.line((entry["test"], "bold red" if entry["expired"] else "bold"), wrap=False)
        page.line(f"{_terms(entry)} {entry['reason']}".strip(), indent=2)


def history_page(keys: Keys) -> bytes:
    # Slow to import.
    from greenproof.report.html import filled

    flaky = _flaky(keys)
    return filled(
        "history.html",
        summary=_summary(keys),
        flaky=flaky[:_ON_A_PAGE],
        left_out=len(flaky[_ON_A_PAGE:]),
        lost=sum(entry["seconds_lost"] for entry in flaky),
        quarantine=sorted(keys["quarantine"], key=lambda entry: entry["expires"]),
        recent=RECENT_RUNS,
        rate=_rate,
        interval=_interval,
        duration=duration,
    )


def _flaky(keys: Keys) -> list[Keys]:
    return [entry for entry in keys["tests"] if entry["flaky"]]


def _summary(keys: Keys) -> str:
    if not keys["runs"]:
        return "The history is empty. Add to it with `greenproof history add REPORT`."
    seen = f"{plural(keys['runs'], 'run')} of {plural(keys['commits'], 'commit')}"
    said = f"{len(_flaky(keys)):,} of {plural(len(keys['tests']), 'test')} flaked, in {seen}."
    once: str = " No commit was run twice, so only a retry could show a flake."
    return said + once if keys["runs"] == keys["commits"] else said


def _share(rate: float) -> str:
    return f"{rate:.0%}" if rate >= 0.1 else f"{rate * 100:.2g}%"


def _rate(entry: Keys) -> str:
    return _share(entry["rate"])


def _interval(entry: Keys) -> str:
    return " to ".join(map(_share, entry["interval"]))


def _terms(entry: Keys) -> str:
    when = "expired on" if entry["expired"] else "until"
    return f"In quarantine, owned by {entry['owner']}; {when} {entry['expires'][:10]}."
