"""The one whole run that every verdict on a change rests on, and what its reds mean."""

from collections.abc import Collection
from dataclasses import replace

from greenproof.engine.trial import Trial
from greenproof.gate.recent import read_recent, write_recent
from greenproof.judge.context import Context
from greenproof.judge.disagreements import red_tests
from greenproof.measure.experiment import fail_undenied
from greenproof.model.observation import Observation, Outcome
from greenproof.model.step_result import StepResult
from greenproof.model.test_id import are_single
from greenproof.toolchains.results import can_choose_tests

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


def red_on_base(context: Context, tests: Collection[str]) -> set[str]:
    """Those that fail there twice: once in a whole run, since a test may fail only when alone."""
    change, workdir = context.change, context.request.workdir
    if change.before.tree == context.snapshot.tree:
        return set(tests)

    def still_red(order: tuple[str, ...] | None) -> set[str]:
        trial = Trial(conditions=replace(context.draw(), order=order))
        run = change.engine_before.run_one(trial, context.mode)
        reds = _reds(run).intersection(tests)
        if run.denied:
            reds = fail_undenied(context, change.engine_before, trial, sorted(reds))
            if any(run.tests.get(test) is not Outcome.PASSED for test in {*tests} - reds):
                context.bench.denials.note("whether the red tests were red before", run)
        return reds

    context.progress.activity(f"Running the red tests at {change.before.name}")
    alone = tuple(tests) if can_choose_tests(context.first) else None
    if not (found := still_red(alone)):
        return found
    recent = read_recent(workdir, context.request.check.command)
    if recent.base != change.before.tree or not found <= set(recent.red_on_base):
        recent.base, recent.red_on_base = change.before.tree, sorted(still_red(None))
        write_recent(workdir, recent)
    return found.intersection(recent.red_on_base)


def _reds(run: Observation) -> set[str]:
    # Old code may write only to its workspace, and may have failed by that alone.
    return {test for test, how in run.tests.items() if how.is_red and not run.refused_write}
