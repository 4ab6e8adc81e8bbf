"""Who owns each red test: is it a known flake and no worse, or is it the change's doing?"""

from dataclasses import replace

from greenproof.engine.trial import Witness
from greenproof.flakes.revert import control
from greenproof.flakes.revert.case import Case
from greenproof.flakes.revert.engines import CellEngines
from greenproof.flakes.revert.freezes import Lapsed, find_freeze, measure_again
from greenproof.flakes.revert.property import Property
from greenproof.flakes.revert.search import Search
from greenproof.gate.first_run import red_on_base
from greenproof.guards.steps import guard_tests
from greenproof.judge.context import Context
from greenproof.judge.excuses.forgiving import run_past_the_excused
from greenproof.judge.excuses.records import Records
from greenproof.judge.pipeline import weigh
from greenproof.judge.policy import PatchFlake
from greenproof.measure.affected import edited_tests
from greenproof.measure.commands import control_command
from greenproof.model.decision import REASONS, Decision
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.findings import ExcuseKind, Red
from greenproof.model.step_result import StepResult, keeping

# In a row, before a known flake is taken to have been steadily red without the change too.
_REDS_BEFORE = 20


def measure_known_flakes(context: Context, so_far: StepResult) -> StepResult:
    result = StepResult()
    with keeping(lambda: result):
        for found in so_far.reds:
            if found.is_error and not all(found.history or [False]):
                warnings: list[str] = []
                measured = _measure(context, found, warnings)
                result += StepResult(findings=[measured], warnings=warnings)
    return result


def _measure(context: Context, found: Red, warnings: list[str]) -> Red:
    excuses = context.request.excuses
    flake = excuses.known_flake(found.test, context.tally.first_outcomes)
    freezes = [each for each in excuses.freezes if not each.subject or each.test == found.test]
    if not (flake or freezes):
        return found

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
        found = replace(found, record=str(path_of(lapsed.record.id)), reproduce=renew)
        return _ended(found, str(lapsed))
    if not record:
        return found
    detail = f"The freeze {record.id} holds."
    return replace(found, detail=detail, control=record, record=str(path_of(record.id)))


def _ended(found: Red, detail: str) -> Red:
    reason = Reason.CHECK_FAILED if found.is_steady else Reason.CHECK_FLAKY
    return replace(found, detail=detail, halts_as=reason, excuse_ended=True)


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
            control.prepare(engines, case)
            if red.test and not red.is_steady and edited_tests(context.change, [red.test]):
                # To meet a rare flake again takes long, and is in vain if the base lacks the test.
                engines.require_on_revert_tree(Property(witness=Witness(test=red.test)))
            found = Search(engines).find(red.test, whole=True)
            if red.is_steady and found.passed(engines.survey) is False:
                # The repeats have shown what a pilot would.
                found.pilot.fails += 0 if found.pilot.passes else len(red.history)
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
