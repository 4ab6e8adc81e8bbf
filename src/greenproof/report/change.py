"""The change, with its uncovered lines and surviving mutants in place."""

from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from textwrap import wrap

from greenproof.model.proof import Proof
from greenproof.model.step_result import Adequacy
from greenproof.model.text import plural, safe
from greenproof.report.console import Page

_LINES_SHOWN, _COLUMN = 80, 60
_DIFFERENCES_SHOWN, _TABLE = 15, 80


def print_change(page: Page, adequacy: Adequacy) -> None:
    for path, rows in groupby(adequacy.excerpt[:_LINES_SHOWN], lambda row: row.path):
        page.line()
        page.line((path, "bold"), wrap=False)
        previous = None
        for row in rows:
            line, is_uncovered = row.line, adequacy.is_uncovered(row)
            if previous and line > previous + 1:
                page.line((f"{'...':>6}", "dim"), wrap=False)
            previous = line
            style = "red" if is_uncovered else "green" if row.changed else "dim"
            code = f"{'+' if row.changed else ' '} {row.text.expandtabs(4)}".rstrip()
            note = "  <- never runs" if is_uncovered else ""
            page.line((f"{line:6} ", "dim"), (code, style), (note, "bold red"), wrap=False)
            for change in adequacy.survivors_at(row):
                page.line((f"^ no test notices {change}", "yellow"), indent=9, wrap=False)
    if (hidden := len(adequacy.excerpt) - _LINES_SHOWN) > 0:
        page.line(f"And {plural(hidden, 'more line')}, which --json lists.")


def print_side_by_side(page: Page, old: str, new: str) -> None:
    left, right = (
        [safe(line) for line in text.expandtabs(4).splitlines()] for text in (old, new or "(gone)")
    )
    room = (page.console.width - 9) // 2 if page.fancy else _COLUMN
    width = min(max(map(len, [*left, *right, "before"])), max(room, 20))
    bar = " │ " if page.unicode else " | "
    page.line(("before".ljust(width + 2) + bar + "  after", "bold"), indent=2, wrap=False)
    for how, a, b, c, d in SequenceMatcher(None, left, right).get_opcodes():
        for was, now in zip_longest(left[a:b], right[c:d]):
            # A long line goes on below, since the difference may be at its end.
            pieces = (wrap(text or "", width, drop_whitespace=False) for text in (was, now))
            for one, other in list(zip_longest(*pieces, fillvalue="")) or [("", "")]:
                minus, plus = ("  ", "  ") if how == "equal" else ("- ", "+ ")
                page.line(
                    (
                        (minus if one else "  ") + one.ljust(width),
                        "dim" if how == "equal" else "red",
                    ),
                    (bar, "dim"),
                    (
                        (plus + other).rstrip() if other else "",
                        "dim" if how == "equal" else "green",
                    ),
                    indent=2,
                    wrap=False,
                )


def print_proof(page: Page, proof: Proof) -> None:
    rows = proof.behaviour[:_DIFFERENCES_SHOWN]
    cells = [[*map(safe, (row.call, f"was {row.old}", f"now {row.new}"))] for row in rows]
    widths = [max(map(len, column)) + 3 for column in zip(*cells, strict=True)]
    is_narrow = sum(widths) <= _TABLE
    for number, (row, texts) in enumerate(zip(rows, cells, strict=True)):
        if not number or row.path != rows[number - 1].path:
            page.line()
            page.line((f"What changed in {row.path}", "bold"), wrap=False)
        noticed = (row.noticed, "green" if row.pinned else "yellow")
        if is_narrow:
            page.line(*map(str.ljust, texts, widths), noticed, indent=2, wrap=False)
            continue
        page.line(texts[0], indent=2, wrap=False)
        for text in texts[1:]:
            page.line(text, indent=6, wrap=False)
        page.line(noticed, indent=6, wrap=False)
    if hidden := proof.behaviour[_DIFFERENCES_SHOWN:]:
        page.line(f"And {plural(len(hidden), 'more difference')}, which --json lists.")
    if proof.gaps:
        page.line()
    for gap in proof.gaps:
        page.line((gap, "dim"))
