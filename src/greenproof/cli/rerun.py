"""`greenproof rerun`."""

import sys
from pathlib import Path

from greenproof.api.rerun import rerun
from greenproof.cli.ending import Ending
from greenproof.cli.flags import takes
from greenproof.render.console import Page
from greenproof.rules.halts import Reason
from greenproof.rules.observation import describe_exit
from greenproof.rules.verdict import Verdict
from greenproof.rules.wording import plural
from greenproof.settings.options import Options, RerunOptions


@takes(RerunOptions, "check", "test", "repeat", "seed")
def rerun_check(workdir: Path, options: Options) -> Ending:
    """Run the check on a snapshot under given conditions. Exits 1 if it fails."""
    result = rerun(workdir, options)

    def show() -> None:
        page, subject = Page(sys.stdout), result.focus or "The check"
        page.quote(result.output, indent=0, lines=slice(-200, None))
        if result.went_wrong:
            how = describe_exit(result.last.exit_code)
            page.line((f"{subject} failed in run {result.runs:,} ({how}).", "bold red"))
        else:
            page.line((f"{subject} passed in {plural(result.runs, 'run')}.", "bold green"))

    keys = {"tree": result.tree, "runs": result.runs, "check_exit": result.last.exit_code}
    return Ending(
        Verdict(reason=Reason.CHECK_FAILED if result.went_wrong else None, result=keys), show
    )
