"""The change, with its uncovered lines and surviving mutants in place."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

from greenproof.render.console import Page
from greenproof.rules.wording import plural

_LINES_SHOWN = 80


def print_change(page: Page, adequacy: Mapping[str, Any]) -> None:
    uncovered = {(entry["path"], entry["line"]) for entry in adequacy["uncovered"]}
    survivors: dict[tuple[str, int], list[str]] = {}
    for entry in adequacy["survivors"]:
        survivors.setdefault((entry["path"], entry["line"]), []).append(entry["change"])

    for path, rows in groupby(adequacy["excerpt"][:_LINES_SHOWN], lambda row: row["path"]):
        page.line()
        page.line((path, "bold"), wrap=False)
        previous = None
        for row in rows:
            line, place = row["line"], (path, row["line"])
            if previous and line > previous + 1:
                page.line((f"{'...':>6}", "dim"), wrap=False)
            previous = line
            style = "red" if place in uncovered else "green" if row["changed"] else "dim"
            code = f"{'+' if row['changed'] else ' '} {row['text'].expandtabs(4)}".rstrip()
            note = "  <- never runs" if place in uncovered else ""
            page.line((f"{line:6} ", "dim"), (code, style), (note, "bold red"), wrap=False)
            for change in survivors.get(place, ()):
                page.line((f"^ no test notices {change}", "yellow"), indent=9, wrap=False)
    if (hidden := len(adequacy["excerpt"]) - _LINES_SHOWN) > 0:
        page.line(f"And {plural(hidden, 'more line')}, which --json lists.")
