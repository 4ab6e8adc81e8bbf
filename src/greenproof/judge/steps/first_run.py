"""The one whole run that every verdict on a change rests on, and what its reds mean."""

from dataclasses import replace

from greenproof.engine.trial import Trial
from greenproof.frameworks.reader import can_choose_tests
from greenproof.judge.context import Context
from greenproof.measure.old_reds import red_on_base
from greenproof.rules.flakes import red_tests
from greenproof.rules.step_result import StepResult
from greenproof.rules.test_ids import are_single

# Runs of the red tests after the first, by whether they are quick.
_CONFIRMATIONS = {True: 4, False: 2}


def first_run(context: Context, so_far: StepResult) -> StepResult:
    _ = context.first
    return StepResult()


def find_old_reds(context: Context, so_far: StepResult) -> StepResult:
    """The tests that were steadily red before the change, too."""
    first = context.first
    unsure = {None, *context.request.excuses.flaky_tests(first.tests)}
    reds = [red for red in red_tests(context.tally) if red.is_steady and red.test not in unsure]
    if not reds or first.ended_early:
        return StepResult()
    old = red_on_base(context, [str(red.test) for red in reds])
    detail = f"It was already red at {context.change.before.name}."
    return StepResult(
        findings=[replace(red, red_on_base=True, detail=detail) for red in reds if red.test in old]
    )


def confirm_reds(context: Context, so_far: StepResult) -> StepResult:
    """For an agent that is waiting. A red that does not come every time is left to the repeats."""
    first, old = context.first, {red.test for red in so_far.reds}
    old |= context.request.excuses.flaky_tests(first.tests)
    reds = [red for red in red_tests(context.tally) if red.test not in old]
    if first.green or context.tally.flakes or not reds:
        return StepResult()
    names = tuple(str(red.test) for red in reds)
    alone = can_choose_tests(first) and are_single(names)
    for number in range(_CONFIRMATIONS[True]):
        run = context.run(Trial(conditions=replace(context.draw(), order=names if alone else None)))
        if not alone:
            context.counter.add(run, plain=context.mode == context.reference_mode)
        failed = {test for test, outcome in run.tests.items() if outcome.is_red}
        reds = [red for red in reds if (red.test in failed if red.test else not run.green)]
        if not reds or number + 1 >= _CONFIRMATIONS[run.seconds < 1]:
            break
    return StepResult(findings=reds)
