"""The runs that an excuse for a red test calls for: is it no worse, and does all else pass?"""

from dataclasses import replace

from greenproof.judge.context import Context
from greenproof.measure.commands import control_command
from greenproof.measure.old_reds import red_on_base
from greenproof.revert.engines import CellEngines
from greenproof.revert.freezes import Lapsed, find_freeze, measure_again
from greenproof.revert.search import Search
from greenproof.rules.findings import ExcuseKind, Red
from greenproof.rules.halts import Reason
from greenproof.rules.step_result import StepResult, keeping
from greenproof.store.records import Records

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
