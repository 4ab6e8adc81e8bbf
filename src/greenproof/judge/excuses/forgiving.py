"""Keeping some tests from deciding a run's exit code, so that it speaks for all the rest."""

from collections.abc import Collection
from dataclasses import replace

from greenproof.engine.trial import Trial
from greenproof.judge.context import Context
from greenproof.judge.disagreements import red
from greenproof.model.errors import Reason
from greenproof.model.findings import Red
from greenproof.model.observation import Observation, Outcome, describe_exit
from greenproof.model.statistics import STEADY_FAILURES
from greenproof.model.step_result import StepResult
from greenproof.model.text import listing
from greenproof.toolchains.results import traits_of


def forgiving(trial: Trial, tests: Collection[str], model: Observation) -> Trial:
    """`model` is a run of the same tests. A runner that cannot forgive them leaves them out."""
    traits = traits_of(model.results)
    if tests and traits.shuffles and not traits.forgives:
        others = tuple(test for test in model.tests if test not in tests)
        return replace(trial, conditions=replace(trial.conditions, order=others))
    return replace(trial, forgiven=tuple(tests))


def passes_but_for(run: Observation, tests: Collection[str]) -> bool:
    """A test that ended the run has hidden all after it."""
    wrong = {test: how for test, how in run.tests.items() if how.is_wrong}
    return run.green and wrong.keys() <= set(tests) and Outcome.UNFINISHED not in wrong.values()


def run_past_the_excused(context: Context, so_far: StepResult) -> StepResult:
    """An excused test hides what comes after it, such as a linter. That must pass too."""
    reds, repeats = so_far.reds, so_far.repeats
    if not reds or any(found.is_error for found in reds):
        return StepResult()
    flaky = {found.test for found in reds if found.flakes_as_known or found.control}
    if not repeats and context.tally.flakes:
        # The doctor has findings of its own for these.
        flaky = {*context.tally.flaky_tests()} or {None}
    tests = tuple(sorted(filter(None, {*flaky, *(found.test for found in reds)})))
    if passes_but_for(repeats.best_run if repeats else context.first, tests):
        return StepResult(repeats=repeats and replace(repeats, forgiven=tests))
    context.progress.activity("Running the check with its excused tests counted as passed")
    for _ in range(STEADY_FAILURES):
        run = context.run(forgiving(context.fresh_trial(), tests, context.first))
        wrong = {test for test, how in run.tests.items() if how.is_wrong}
        if passes_but_for(run, tests):
            best = _as_if_they_failed(run, tests, context.first)
            return StepResult(repeats=repeats and replace(repeats, best_run=best, forgiven=tests))
        if others := wrong.difference(tests):
            return StepResult(findings=[_new_red(test, run, context) for test in sorted(others)])
        # Where the runner cannot be told to forgive, a flake may yet pass by itself.
        if flaky.isdisjoint(wrong or [None]):
            break
    is_old = bool(wrong) or (context.request.of_change and _failed_before(context, tests))
    return StepResult(findings=[replace(_still_red(run, tests, wrong), red_on_base=is_old)])


def _failed_before(context: Context, tests: Collection[str]) -> bool:
    trial = forgiving(context.fresh_trial(), tests, context.first)
    run = context.change.engine_before.run_one(trial, context.mode)
    is_our_doing = run.refused_write or run.denied
    return not (run.green or is_our_doing or any(how.is_wrong for how in run.tests.values()))


def _as_if_they_failed(run: Observation, tests: Collection[str], first: Observation) -> Observation:
    """Or the guards would take our forgiving for a skip."""
    before = {test: first.tests[test] for test in tests if test in first.tests}
    return replace(run, results=replace(run.results, tests=run.results.tests | before))


def _new_red(test: str, run: Observation, context: Context) -> Red:
    history = (True, False) if test in context.first.tests else (False,)
    found = red(test, run.results.failures.get(test, ""), history)
    reason = Reason.CHECK_FAILED if found.is_steady else Reason.CHECK_FLAKY
    detail = "It failed when the excused tests were counted as passed."
    return replace(found, detail=detail, halts_as=reason)


def _still_red(run: Observation, tests: Collection[str], wrong: Collection[str]) -> Red:
    detail = (
        f"With {listing(list(tests))} counted as passed, the check still fails "
        f"({describe_exit(run.exit_code)})."
    )
    if wrong or not tests:
        what = listing(sorted(wrong)) or "a flake"
        detail = (
            f"The check never passed, and its runner cannot count {what} as passed, so any "
            "other failure would go unseen. Skip it in the runner until it is mended."
        )
    found = red(None, run.output_tail, (False,))
    return replace(found, about="beside the excused", detail=detail, excuse_ended=True)
