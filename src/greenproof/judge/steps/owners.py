"""Finding out who owns each red test that has no excuse."""

from dataclasses import replace

from greenproof.judge.context import Context
from greenproof.judge.judge import weigh
from greenproof.judge.policy import PatchFlake
from greenproof.judge.steps.guarding import guard_tests
from greenproof.measure.forgiving import run_past_the_excused
from greenproof.revert import control
from greenproof.revert.case import Case
from greenproof.revert.engines import CellEngines
from greenproof.revert.search import Search
from greenproof.rules.bundle import REASONS
from greenproof.rules.findings import Red
from greenproof.rules.halts import GreenproofError, Reason
from greenproof.rules.matrix import Decision
from greenproof.rules.step_result import StepResult, keeping


def find_owners(context: Context, so_far: StepResult) -> StepResult:
    """It stops at the first that blocks the merge."""
    reds = [red for red in so_far.reds if red.is_error]
    if so_far.violations or not reds:
        return StepResult()
    result = StepResult()
    with keeping(lambda: result):
        for red in sorted(reds, key=lambda red: not red.is_steady):
            if red.excuse_ended:
                return result
            red = replace(
                red, halts_as=Reason.CHECK_FAILED if red.is_steady else Reason.CHECK_FLAKY
            )
            result += StepResult(findings=[red])
            result += weigh(context, _control(context, red))
            if result.errors:
                return result
        result += run_past_the_excused(context, so_far + result)
        # A red run may have stopped before it came to what was deleted.
        if result.repeats:
            result += guard_tests(context, so_far + result)
    return result


def _control(context: Context, red: Red) -> StepResult:

    if all(red.history):
        detail = "It never failed, but its result was not the same in every run."
        return StepResult(findings=[replace(red, detail=detail)])
    context.progress.note(f"{red.test or 'The check'} was red: running it without the change.")
    engines, request = CellEngines.of(context), context.request
    case = Case(request.workdir, freezes_patch=request.patch_flake is PatchFlake.FREEZE)
    try:
        with control.recorded(context.bench, case):
            found = Search(engines).find(red.test, whole=True)
            control.prepare(engines, case)
            control.measure(engines, case, found)
    except GreenproofError as error:
        if not red.is_steady:
            raise
        detail = red.detail if red.red_on_base else f"No revert control could be made. {error}"
        return StepResult(findings=[replace(red, detail=detail)])
    record = case.record
    assert record
    reason, detail = REASONS[record.decision], red.detail if red.red_on_base else record.reason
    warnings = [*engines.warnings, *record.caveats()]
    if record.freeze:
        name = red.test or "the check"
        warnings.append(f"This change makes {name} flaky. A freeze lets it pass for now.")
    elif record.decision is Decision.PATCH_FREEZE_CANDIDATE:
        red = replace(red, halts_as=Reason.CHECK_FLAKY)
        detail = "This change makes it flaky."
    elif not reason:
        detail = "It did not fail again, but one failure is enough to block."
    elif not red.is_steady:
        red = replace(red, halts_as=reason)
    settled = replace(red, detail=detail, control=record, record=str(case.path))
    return StepResult(findings=[settled], warnings=warnings)
