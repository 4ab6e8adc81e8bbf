"""Finding the change, and noticing when the working tree moves on."""

from greenproof.judge.context import Context
from greenproof.rules.step_result import PatchName, StepResult
from greenproof.rules.wording import listing


def name_patch(context: Context, so_far: StepResult) -> StepResult:
    base, patch = context.change.base, context.change.patch
    litter = f"In CI, what is uncommitted is no part of the change: {listing(base.litter)}."
    return StepResult(
        patch=PatchName(base.name, patch.id, patch.revert_id),
        warnings=[litter] if base.litter else (),
    )


def note_later_edits(context: Context, so_far: StepResult) -> StepResult:
    if not context.bench.has_run or context.bench.tree_now() == context.snapshot.tree:
        return StepResult()
    return StepResult(
        warnings=[
            "The working tree changed during this check. The result is about the earlier state."
        ]
    )
