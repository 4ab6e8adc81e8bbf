"""A loop's start and end: the lock, the receipt's first entry, and its last."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from greenproof import __version__
from greenproof.agents.loop.loop import Loop
from greenproof.agents.loop.plan import Halt, LoopPlan
from greenproof.agents.loop.receipt import (
    RECEIPT_FORMAT,
    Entry,
    KeptTrees,
    Receipt,
    add_entry,
    read_receipt,
)
from greenproof.engine.scheduler import OutOfTime
from greenproof.judge.base_policy import under_rules
from greenproof.judge.context import Request
from greenproof.judge.excuses.approvals import Approval, read_approvals
from greenproof.judge.report import Report
from greenproof.measure.workbench import Workbench, open_workbench
from greenproof.model.errors import GreenproofError, Interrupted, Reason, UsageError, exit_code
from greenproof.model.progress import Progress
from greenproof.repo.bases import Base
from greenproof.repo.stored import locked, state_folder

# After a broken guard or an untrusted check, going on would only be a second throw of the dice.
_FINAL_EXIT_CODES = (13, 14)


@dataclass
class LoopRun:
    """Filled in as the loop goes, so that it is true whenever it ends."""

    receipt: Receipt
    # The doctor's latest.
    report: Report

    def keep(self, report: Report) -> None:
        self.report = report


def run_loop(
    run: LoopRun,
    plan: LoopPlan,
    progress: Progress,
    show: Callable[[Entry], None],
) -> None:
    workdir, receipt, start = run.report.request.workdir, run.receipt, time.monotonic()
    busy = GreenproofError(
        Reason.WORKSPACE_INVALID,
        f"Another loop is running in {workdir}.",
        "Wait for it, or give this one a worktree of its own.",
    )

    def close(reason: Reason, detail: str, command: str | None = None) -> None:
        seconds = round(time.monotonic() - start, 3)
        add_entry(receipt, "halt", reason=reason, detail=detail, command=command, seconds=seconds)

    # On the folder itself, since an agent's `git clean` would take a lock file away.
    with (
        locked(workdir, busy),
        open_workbench(run.report.request, progress) as bench,
    ):
        if receipt.entries:
            receipt.entries[:] = read_receipt(receipt.path).entries
            if receipt.reason and exit_code(receipt.reason) in _FINAL_EXIT_CODES:
                return
        bench.budget.limit = start + plan.max_time if plan.max_time else math.inf
        _open(bench, receipt, plan, read_approvals(workdir)[0])
        bench.request = request = _under_the_first_rules(bench, run.report.request, receipt)
        loop = Loop(bench, request, receipt, plan, show, run.keep)
        try:
            loop.agent.end_earlier_calls()
            close(Reason.SUCCESS_CONDITION_MET, loop.run())
        except (Halt, OutOfTime) as halt:
            late = time.monotonic() >= bench.budget.limit
            if isinstance(halt, Halt) and not (late and halt.reason is Reason.BOUND_NOT_REACHED):
                close(halt.reason, str(halt), halt.command)
            else:
                close(Reason.BUDGET_EXCEEDED, "The time ran out.")
        except GreenproofError as failure:
            close(failure.reason, str(failure))
            raise
        except Interrupted:
            close(Reason.INTERRUPTED, "A signal stopped it.")
            raise


def _under_the_first_rules(bench: Workbench, asked: Request, receipt: Receipt) -> Request:
    """A resumed loop's agent has been at work, so only what held at the first start holds."""
    first, snapshot = receipt.entries[0], bench.snapshot
    tree = next((entry["tree"] for entry in receipt.all("preflight")), snapshot.tree)
    start = Base(tree, "the start", first["commit"] or tree)
    request = under_rules(replace(asked, decides=True), snapshot, start)
    old = (each for each in request.excuses.approvals if each.covers in first.get("approvals", ()))
    excuses = replace(request.excuses, approvals=tuple(old))
    return replace(request, decides=False, excuses=excuses)


def _open(bench: Workbench, receipt: Receipt, plan: LoopPlan, approvals: list[Approval]) -> None:
    workdir, snapshot = bench.request.workdir, bench.snapshot
    if not receipt.entries and receipt.path.exists():
        raise UsageError(
            f"The run {receipt.path.parent.name} has a receipt, which is never overwritten.",
            "Choose another --run-id, or go on with --resume.",
        )
    agent: dict[str, object] = {"command": plan.agent, "confined": bool(plan.zone)}
    if zone := plan.zone:
        zone.require(snapshot.root)
        agent |= {"key_env": list(zone.keys), "egress_allow": zone.egress}
    state_folder(workdir)
    trees = KeptTrees(workdir)
    trees.keep(snapshot.git, snapshot.tree)
    bench.borrow_objects(trees.folder)
    add_entry(
        receipt,
        "resume" if receipt.entries else "start",
        format_version=RECEIPT_FORMAT,
        run_id=receipt.path.parent.name,
        version=__version__,
        tree=snapshot.tree,
        commit=snapshot.commit,
        agent=agent,
        flags=plan.flags,
        approvals=[approval.covers for approval in approvals],
    )
