"""A backtest's commits, the stored evidence and the freezes, as lists in a terminal."""

import sys
from collections.abc import Sequence
from typing import Any

from greenproof.gate.backtest_results import Backtest, JudgedCommit, Outcome
from greenproof.model.text import duration, listing, plural
from greenproof.report.console import Page, print_warnings

_LABELS = {
    Outcome.PASSED: ("pass", "green"),
    Outcome.BLOCKED: ("blocked", "red"),
    Outcome.ALREADY_RED: ("already red", "yellow"),
    Outcome.CANNOT_RUN: ("cannot run", "yellow"),
}
_FINDINGS_SHOWN = 3
_INDENT = 12


def print_commit(page: Page, judged: JudgedCommit) -> None:
    label, colour = _LABELS[judged.outcome]
    cost = f"{judged.cost:.1f}x" if judged.cost else ""
    page.line(
        (f"{judged.commit[:10]}  ", "dim"),
        (f"{label:<11}", colour),
        f" {cost:>6} {duration(judged.seconds):>7}  {judged.subject}",
        wrap=False,
    )
    if judged.outcome is not Outcome.PASSED:
        page.line(judged.why[:1].upper() + judged.why[1:], indent=_INDENT)
    if judged.outcome is Outcome.CANNOT_RUN and judged.verdict.error:
        page.quote(judged.verdict.error.output, indent=_INDENT, lines=slice(-3, None))
    for finding in judged.blocking[:_FINDINGS_SHOWN]:
        page.line((f"{finding.id} ", "dim"), finding.detail, indent=_INDENT)
    if more := judged.blocking[_FINDINGS_SHOWN:]:
        page.line(f"And {len(more)} more, which --json lists.", indent=_INDENT)


def print_sums(results: Backtest, *, interrupted: bool) -> None:
    page, counted, blocked = Page(sys.stdout), len(results.counted), results.blocked
    if results.commits:
        page.line()
    if interrupted:
        page.line(("Interrupted. ", "yellow"), "These are the results so far.")
    if counted:
        share = f"{len(blocked)} of {plural(counted, 'commit')} ({len(blocked) / counted:.0%})"
        meant = sum(commit.changes_old_test for commit in blocked)
        aside = f" {meant} of those changed what an old test expects." if meant else ""
        page.line(("Blocked: ", "bold"), f"{share}.{aside}")
    else:
        page.line("No commit could be judged.")
    if results.median_cost and results.p90_cost:
        page.line(
            ("Cost: ", "bold"),
            f"{results.median_cost:.1f} plain runs at the median, "
            f"and {results.p90_cost:.1f} at the 90th percentile.",
        )
    if apart := len(results.commits) - counted:
        page.line(
            ("Not counted: ", "bold"),
            f"{plural(apart, 'commit')} whose check cannot run, or was red already.",
        )
    print_warnings(page, results.warnings)


def print_evidence(entries: Sequence[dict[str, Any]]) -> None:
    page = Page(sys.stdout)
    if not entries:
        page.line("There is no evidence here.")
    for entry in entries:
        page.line((entry["tree"][:10], "dim"), "  ", (entry["check"], "bold"), wrap=False)
        runs = plural(entry["runs"], "run")
        if entry["process_starts"] != entry["runs"]:
            runs += f" from {plural(entry['process_starts'], 'process start')}"
        flakes = plural(entry["flake_count"], "flake")
        if entry["flaky_tests"]:
            flakes += f" in {listing(entry['flaky_tests'])}"
        elif entry["faulty"] and not entry["flake_count"]:
            flakes += ", but another fault"
        style = "red" if entry["faulty"] else "green"
        page.line(f"{runs}, ", (flakes, style), f"; kept until {entry['expires'][:10]}.", indent=2)


def print_freezes(entries: Sequence[dict[str, Any]]) -> None:
    page = Page(sys.stdout)
    if not entries:
        page.line("There is no freeze here.")
    for entry in entries:
        valid = entry["state"] == "valid"
        state = (f"{entry['state']:9}", "green" if valid else "bold red")
        name = entry["test"] or ("the whole check" if entry["scope"] else "")
        page.line(state, (entry["id"], "dim"), "  ", (name, "bold"), wrap=False)
        if valid:
            scope = f"patch {entry['patch_id'][:10]}" if entry["patch_id"] else "the harness"
            page.line(f"For {scope}, until {entry['expires'][:10]}.", indent=9)
        else:
            page.line(f"{entry['detail']} Restore it, or `greenproof freeze lift` it.", indent=9)
