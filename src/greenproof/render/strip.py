"""A row of marks, one for each run or group of runs."""

import math
from collections.abc import Sequence

from greenproof.rules.observation import Outcome

WIDTH = 60
# Plain mark, terminal mark and style. A group of runs shows the earliest of these that it holds.
_MARKS: dict[Outcome | None, tuple[str, str, str]] = {
    Outcome.UNFINISHED: ("T", "T", "bold red"),
    Outcome.FAILED: ("F", "✗", "bold red"),
    Outcome.ERROR: ("E", "E", "bold red"),
    Outcome.RETRIED: ("R", "R", "bold yellow"),
    Outcome.XPASSED: ("X", "X", "yellow"),
    Outcome.XFAILED: ("x", "x", "yellow"),
    Outcome.SKIPPED: ("s", "s", "yellow"),
    Outcome.PASSED: (".", "▪", "green"),
    None: ("-", "-", "dim"),
}


def strip(history: Sequence[Outcome | None], *, unicode: bool) -> list[tuple[str, str]]:
    size = math.ceil(len(history) / WIDTH)
    parts = _marks(history, unicode, WIDTH)
    return [*parts, (f"  ({size:,} runs a mark)", "dim")] if size > 1 else parts


def pass_strip(
    passed: Sequence[bool], *, unicode: bool, width: int = WIDTH
) -> list[tuple[str, str]]:
    return _marks([Outcome.PASSED if run else Outcome.FAILED for run in passed], unicode, width)


def groups(history: Sequence[Outcome | None], width: int) -> list[Outcome | None]:
    """At most `width` outcomes, each the worst of its runs."""
    size = max(1, math.ceil(len(history) / width))
    runs = (set(history[start : start + size]) for start in range(0, len(history), size))
    return [next(outcome for outcome in _MARKS if outcome in group) for group in runs]


def _marks(history: Sequence[Outcome | None], unicode: bool, width: int) -> list[tuple[str, str]]:
    return [(_MARKS[outcome][unicode], _MARKS[outcome][2]) for outcome in groups(history, width)]
