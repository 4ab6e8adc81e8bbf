"""`approve`."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

from greenproof.cli.ending import Ending, answered
from greenproof.cli.flags import argument, option, takes
from greenproof.judge.excuses import approving
from greenproof.model.errors import UsageError
from greenproof.model.text import plural
from greenproof.report.change import print_side_by_side
from greenproof.report.console import Page, print_warnings

_WITHOUT_A_REASON = "Seen and approved"


@takes()
def approve(
    workdir: Path,
    ids: Annotated[
        list[str] | None,
        argument("[ID]...", "From a report, or `all`. Default: show them, and ask."),
    ] = None,
    reason: Annotated[str, option("--reason", "Why the change is meant.", "TEXT")] = "",
) -> Ending:
    """Approve a changed test, a blocked path or a new excuse. This is a person's decision."""
    if not os.isatty(0):
        raise UsageError(
            "`greenproof approve` is for a person, and there is no terminal here.",
            "Run it in a terminal of your own. If you are an agent, stop and ask.",
        )
    if is_asked := not ids:
        ids, typed = _ask(workdir)
        if not ids:
            return answered(lambda: print("Nothing was approved."), approved=[])
        reason = reason or typed or _WITHOUT_A_REASON
    verdict = approving.approve(workdir, ids or [], reason)

    def show() -> None:
        page = Page(sys.stdout)
        for entry in verdict.to_json()["approved"]:
            page.line(("Approved: ", "bold green"), entry["detail"] or entry["approval_id"])
            page.line((f"Record: {os.path.relpath(entry['record'])}", "dim"), indent=2, wrap=False)
        print_warnings(page, () if is_asked else verdict.warnings)
        page.line(("Next: ", "bold"), "commit that with the change.")

    return Ending(verdict, show)


def _ask(workdir: Path) -> tuple[list[str], str]:
    """The ids of exactly what was shown, if the person agrees, and any reason that they gave."""
    violations, warnings = approving.open_violations(workdir)
    # With --json, stdout holds one object.
    page = Page(sys.stdout if sys.stdout.isatty() else sys.stderr)
    if not violations:
        page.line("All that the last verdict listed is approved already.")
        return [], ""
    # The hook and the gate may each have listed one, against different bases.
    shown = dict.fromkeys((one.detail, one.old, one.new) for one in violations)
    for detail, old, new in shown:
        page.line((detail or "", "bold"))
        if old or new:
            print_side_by_side(page, old, new)
        page.line()
    print_warnings(page, warnings)
    page.line(
        (f"Approve {plural(len(shown), 'change')}? ", "bold"),
        "Type y, with a reason after it if you like. [y/N]",
    )
    agreed = re.fullmatch(r"y(?:es)?(?:[\s,:.]+(.*))?", sys.stdin.readline().strip(), re.IGNORECASE)
    return ([one.approval_id for one in violations], agreed[1] or "") if agreed else ([], "")
