"""`greenproof approve`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from greenproof.api import approve as approving
from greenproof.cli.ending import Ending
from greenproof.cli.flags import argument, option, takes
from greenproof.render.console import Page, print_warnings
from greenproof.rules.halts import UsageError


@takes()
def approve(
    workdir: Path,
    ids: Annotated[list[str], argument("ID...", "From the gate's report, or `all` of the last.")],
    reason: Annotated[str, option("--reason", "Why the change is meant.", "TEXT")] = "",
) -> Ending:
    """Approve a changed test, a blocked path or a new excuse. This is a person's decision."""
    if not os.isatty(0):
        raise UsageError(
            "`greenproof approve` is for a person, and there is no terminal here.",
            "Run it in a terminal of your own. If you are an agent, stop and ask.",
        )
    verdict = approving.approve(workdir, ids, reason)

    def show() -> None:
        page = Page(sys.stdout)
        for entry in verdict.to_json()["approved"]:
            page.line(("Approved: ", "bold green"), entry["detail"] or entry["approval_id"])
            page.line((f"Record: {os.path.relpath(entry['record'])}", "dim"), indent=2, wrap=False)
        print_warnings(page, verdict.warnings)
        page.line(("Next: ", "bold"), "commit that with the change.")

    return Ending(verdict, show)
