"""The runs that an excuse for a red test calls for: is it no worse, and does all else pass?"""

from collections.abc import Collection
from dataclasses import replace

from greenproof.measure.commands import control_command
from greenproof.measure.context import Context
from greenproof.measure.forgiving import forgiving, passes_but_for
from greenproof.measure.old_reds import red_on_base
from greenproof.rules.findings import Dimension, ExcuseKind, Finding
from greenproof.rules.flakes import red
from greenproof.rules.halts import Reason
from greenproof.rules.observation import Observation, describe_exit
from greenproof.rules.pilot import STEADY_FAILURES
from greenproof.rules.step_result import StepResult, keeping
from greenproof.rules.wording import listing

# In a row, before a known flake is taken to have been steadily red without the change too.
_REDS_BEFORE = 20


def measure_known_flakes(context: Context, so_far: StepResult) -> StepResult:
    result = StepResult()
    with keeping(lambda: result):
        for found in so_far.of(Dimension.RED):
            if found.is_error and not all(found.history or [False]):
                warnings: list[str] = []
                measured = _measure(context, found, warnings)
                result += StepResult(findings=[measured], warnings=warnings)
    return result


def _measure(context: Context, found: Finding, warnings: list[str]) -> Finding:
    excuses = context.request.excuses
    flake = excuses.known_flake(found.test, context.tally.first_outcomes)
    freezes = [each for each in excuses.freezes if not each.subject or each.test == found.test]
    if not (flake or freezes):
        return found
    # These take a while to import, and most changes meet no known flake.
    from greenproof.revert.engines import CellEngines
    from greenproof.revert.freezes import Lapsed, find_freeze, measure_again
    from greenproof.revert.search import Search
    from greenproof.store.records import Records

    engines = CellEngines.of(context)
    witnessed = Search(engines).find(found.test, whole=True)
    if flake and flake.excuse.kind is not ExcuseKind.FREEZE:
        why, passes = measure_again(engines, witnessed, flake)
        warnings += engines.warnings
        found = replace(found, history=(*found.history, *passes))
        if not why:
            detail = "It was not seen to flake more than it did."
            return replace(found, flakes_as_known=True, detail=detail)
        found = _ended(found, f"It was a known flake, but {why}.")
        tries = range(_REDS_BEFORE if found.test and found.is_steady else 0)
        is_old = bool(tries) and all(red_on_base(context, [str(found.test)]) for _ in tries)
        return replace(found, red_on_base=is_old)
    path_of = Records(context.request.workdir).path
    try:
        record = find_freeze(engines, witnessed, freezes)
    except Lapsed as lapsed:
        renew = control_command(context.request, found.test, context.change.base.commit)
        found = replace(found, record_path=path_of(lapsed.record.id), reproduce=renew)
        return _ended(found, str(lapsed))
    if not record:
        return found
    detail = f"The freeze {record.id} holds."
    return replace(found, detail=detail, record=record, record_path=path_of(record.id))


def _ended(found: Finding, detail: str) -> Finding:
    reason = Reason.CHECK_FAILED if found.is_steady else Reason.CHECK_FLAKY
    return replace(found, detail=detail, halts_as=reason, excuse_ended=True)


def run_past_the_excused(context: Context, so_far: StepResult) -> StepResult:
    """An excused test hides what comes after it, such as a linter. That must pass too."""
    reds, repeats = so_far.of(Dimension.RED), so_far.repeats
    if not reds or any(found.is_error for found in reds):
        return StepResult()
    flaky = {found.test for found in reds if found.flakes_as_known or found.record}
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


def _new_red(test: str, run: Observation, context: Context) -> Finding:
    history = (True, False) if test in context.first.tests else (False,)
    found = red(test, run.results.failures.get(test, ""), history)
    reason = Reason.CHECK_FAILED if found.is_steady else Reason.CHECK_FLAKY
    detail = "It failed when the excused tests were counted as passed."
    return replace(found, detail=detail, halts_as=reason)


def _still_red(run: Observation, tests: Collection[str], wrong: Collection[str]) -> Finding:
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
