"""`run`, and the commands that read its receipt: `report`, `explain-halt` and `replay`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from greenproof.api import agents
from greenproof.api.options import LoopOptions, Options, ReplayOptions
from greenproof.cli.ending import Ending
from greenproof.cli.flags import argument, option, takes
from greenproof.cli.judging import or_plan
from greenproof.model.errors import Reason
from greenproof.model.observation import describe_exit
from greenproof.model.verdict import Verdict
from greenproof.report.console import Page, print_warnings
from greenproof.report.timeline import print_entry

Named = Annotated[str | None, argument("[RUN]", "A run's id or receipt. Default: the last.")]
RunId = Annotated[str | None, option("--run-id", "The same as RUN.", "ID")]


@takes(LoopOptions, "exec", "check", "max_iterations", "max_time", "isolate", "resume")
def run(workdir: Path, options: Options) -> Ending:
    """Call an agent until the check passes, with no flake and no weakened test."""
    return or_plan(agents.run(workdir, options, partial(print_entry, options["progress"].page)))


@takes(outputs=True)
def report(workdir: Path, run: Named = None, run_id: RunId = None) -> Ending:
    """Show a loop's iterations, and how it ended."""
    return Ending(agents.report(workdir, run or run_id, timeline=True))


@takes()
def explain_halt(workdir: Path, run: Named = None, run_id: RunId = None) -> Ending:
    """Say why a loop stopped, and whether a higher limit would help."""
    return Ending(agents.report(workdir, run or run_id, timeline=False))


@takes(ReplayOptions)
def replay(workdir: Path, options: Options, run: Named = None, run_id: RunId = None) -> Ending:
    """Run the check again on a receipt's tree, and see whether it gives the same verdict."""
    result = agents.replay(workdir, run or run_id, options)
    recorded, receipt = result.recorded, result.receipt
    keys = {
        "verified": result.verified,
        "run_id": receipt.run_id,
        "receipt": str(receipt.path),
        "iteration": recorded["iteration"],
        "tree": recorded["tree"],
        "check_exit": result.run.exit_code,
        "recorded_check_exit": recorded["check_exit"],
        "recorded_halt_reason": receipt.reason,
    }

    def show() -> None:
        page, colour = Page(sys.stdout), "green" if recorded["green"] else "red"
        where = f"iteration {recorded['iteration']} was {colour} on tree {recorded['tree'][:10]}"
        if result.verified:
            page.line(("Verified: ", "bold green"), f"{where}, and is so again.")
        else:
            now = describe_exit(result.run.exit_code)
            page.line(
                ("Not verified: ", "bold red"), f"{where}, and now has another result ({now})."
            )
            page.quote(result.run.output_tail, indent=2, lines=slice(-12, None))
        print_warnings(page, result.warnings)

    reason = None if result.verified else Reason.OBJECTIVE_UNVERIFIED
    return Ending(Verdict(reason=reason, result=keys, warnings=result.warnings), show)
