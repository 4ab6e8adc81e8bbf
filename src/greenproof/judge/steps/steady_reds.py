"""What the doctor makes of tests that fail in every run."""

from dataclasses import replace

from greenproof.judge.context import Context
from greenproof.rules.flakes import red_tests
from greenproof.rules.halts import Reason
from greenproof.rules.step_result import StepResult


def find_steady_reds(context: Context, so_far: StepResult) -> StepResult:
    tally, flaky = context.tally, context.tally.flaky_tests()
    reds = [red for red in red_tests(tally) if red.is_steady and red.test not in flaky]
    reason, detail = Reason.CHECK_FAILED, "It fails in every run."
    if tally.passes:
        reason, detail = Reason.CHECK_INADEQUATE, "It fails in every run, yet the check exits 0."
    # The doctor asks about the tree as it is, and blames no change.
    return StepResult(
        findings=[replace(red, halts_as=reason, detail=detail, red_on_base=True) for red in reds]
    )
