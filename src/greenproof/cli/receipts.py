"""`greenproof report`, `explain-halt` and `replay`: the commands that read a receipt."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from greenproof.cli.ending import Ending
from greenproof.cli.flags import argument, option, whole_number
from greenproof.cli.options import Json, Workdir, find_workdir
from greenproof.cli.outputs import OutputFlags, with_outputs
from greenproof.render.console import Page, print_warnings
from greenproof.render.loop import caveats, loop_keys, loop_sheet, print_halt
from greenproof.render.progress import ProgressDisplay
from greenproof.rules.halts import Reason, UsageError
from greenproof.rules.observation import describe_exit
from greenproof.rules.receipt import Receipt
from greenproof.store.receipts import find_receipt, read_receipt
from greenproof.workflows.loop import replay as workflow

Named = Annotated[str | None, argument("[RUN]", "A run's id or receipt. Default: the last.")]
RunId = Annotated[str | None, option("--run-id", "The same as RUN.", "ID")]


def open_receipt(workdir: Path, named: str | None) -> Receipt:
    if not (path := find_receipt(workdir, named)):
        raise UsageError(
            f"There is no receipt{f' for {named}' if named else ''} in {workdir}.",
            "`greenproof run` writes one, under .greenproof/runs.",
        )
    return read_receipt(path)


@with_outputs
def report(
    outputs: OutputFlags,
    run: Named = None,
    run_id: RunId = None,
    workdir: Workdir = None,
    json: Json = False,
) -> Ending:
    """Show a loop's iterations, and how it ended."""
    folder = find_workdir(workdir)
    receipt = open_receipt(folder, run or run_id)
    return Ending(
        keys=_halt_keys(receipt) | {"iterations": receipt.all("iteration")},
        warnings=caveats(receipt),
        show=lambda: print_halt(receipt, timeline=True),
        sheet=lambda: loop_sheet(receipt, folder),
    )


def explain_halt(
    run: Named = None, run_id: RunId = None, workdir: Workdir = None, json: Json = False
) -> Ending:
    """Say why a loop stopped, and whether a higher limit would help."""
    receipt = open_receipt(find_workdir(workdir), run or run_id)
    return Ending(
        keys=_halt_keys(receipt),
        warnings=caveats(receipt),
        show=lambda: print_halt(receipt, timeline=False),
    )


def _halt_keys(receipt: Receipt) -> dict[str, object]:
    step, command = receipt.next_step
    return loop_keys(receipt) | {
        "recorded_halt_reason": receipt.reason,
        "higher_limit_would_help": receipt.higher_limit_would_help,
        "next_step": step,
        "command": command,
    }


def replay(
    context: typer.Context,
    run: Named = None,
    run_id: RunId = None,
    iteration: Annotated[
        int | None, option("--iteration", "Default: the last.", "N", whole_number(10_000))
    ] = None,
    workdir: Workdir = None,
    json: Json = False,
) -> Ending:
    """Run the check again on a receipt's tree, and see whether it gives the same verdict."""
    folder = find_workdir(workdir)
    receipt = open_receipt(folder, run or run_id)
    with ProgressDisplay(0.95) as progress:
        result = workflow.replay(receipt, iteration, folder, progress, context.obj)
    recorded = result.recorded
    keys = {
        "verified": result.verified,
        "run_id": receipt.run_id,
        "receipt": str(receipt.path),
        "iteration": recorded["iteration"],
        "tree": recorded["tree"],
        "check_exit": result.run.exit_code,
        "recorded_check_exit": recorded["check_exit"],
    }
    keys["recorded_halt_reason"] = receipt.reason
    if recorded["green"] and not recorded["success"]:
        result.warnings.append("That green was no success: `greenproof explain-halt` says why.")
    reason = None if result.verified else Reason.OBJECTIVE_UNVERIFIED
    return Ending(reason=reason, keys=keys, warnings=result.warnings, show=lambda: _show(result))


def _show(result: workflow.Replay) -> None:
    page, recorded = Page(sys.stdout), result.recorded
    was = f"iteration {recorded['iteration']} was {'green' if recorded['green'] else 'red'}"
    where = f"{was} on tree {recorded['tree'][:10]}"
    if result.verified:
        page.line(("Verified: ", "bold green"), f"{where}, and is so again.")
    else:
        now = describe_exit(result.run.exit_code)
        page.line(("Not verified: ", "bold red"), f"{where}, and now has another result ({now}).")
        page.quote(result.run.output_tail, indent=2, lines=slice(-12, None))
    print_warnings(page, result.warnings)
