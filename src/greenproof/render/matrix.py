"""A revert control's four cells, in a terminal."""

from greenproof.render.console import Page
from greenproof.render.strip import pass_strip
from greenproof.rules.matrix import TREES, Cell, label, outcomes
from greenproof.rules.record import Record

_CELL_STYLES = {Cell.STABLE_PASS: "green", Cell.STABLE_FAIL: "red", Cell.MIXED: "yellow"}
_TITLES = ("with the patch", "without it")
_MARKS = 28


def print_matrix(page: Page, record: Record) -> None:
    runs = record.bundle.plain_runs
    if not runs:
        return
    names = [f"{side} {runner}"[:24] for side, runner in zip("AB", record.runners, strict=False)]
    margin, width = max(map(len, ["", *names])) + 2, _MARKS + 3
    page.line()
    page.line(
        (" " * margin + "".join(t.ljust(width) for t in _TITLES).rstrip(), "bold"),
        indent=2,
        wrap=False,
    )
    for name, runner in zip(names, record.runners, strict=False):
        strips, labels = [(name.ljust(margin), "bold")], [(" " * margin, "")]
        for tree in TREES:
            passed = outcomes(runs, runner, tree)
            marks = pass_strip(passed, unicode=page.unicode, width=_MARKS)
            text = (
                f"{label(passed)}, {passed.count(False)}/{len(passed)} failed"
                if passed
                else "not run"
            )
            last = tree == TREES[-1]
            strips += [*marks, ("" if last else " " * (width - len(marks)), "")]
            labels.append((text if last else text.ljust(width), _CELL_STYLES[label(passed)]))
        page.line(*strips, indent=2, wrap=False)
        page.line(*labels, indent=2, wrap=False)
    if record.chance is not None and record.cells.patch is not record.cells.revert:
        page.line(
            (f"Chance of this difference if the patch had no effect: {record.chance:.2g}.", "dim"),
            indent=2,
        )
