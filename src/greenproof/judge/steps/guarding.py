"""The guards, as steps."""

from collections.abc import Callable, Iterable

from greenproof.guards import ON_FILES, ON_PATHS, ON_TESTS, holdout, new_excuses, old_tests
from greenproof.guards.approvable import with_approval_ids
from greenproof.guards.inspection import Inspection
from greenproof.measure.context import Context
from greenproof.rules.findings import Dimension
from greenproof.rules.step_result import StepResult
from greenproof.sources.languages import language_of

Guard = Callable[[Inspection], StepResult]
_UNWATCHED = (
    "No test ran when the changed Python was watched at work, so it was not checked for runner "
    "detection, reading the answers, values that equal anything, or answers by call count."
)


def guard_files(context: Context, so_far: StepResult) -> StepResult:
    return _ask_each(ON_FILES, Inspection(context))


def guard_paths(context: Context, so_far: StepResult) -> StepResult:
    return _ask_each(ON_PATHS, Inspection(context))


def guard_approvals(context: Context, so_far: StepResult) -> StepResult:
    inspection = Inspection(context)
    found = new_excuses.unvouched_approvals(inspection, so_far.findings)
    return with_approval_ids(found, inspection)


def _ask_each(guards: Iterable[Guard], inspection: Inspection) -> StepResult:
    found = sum((guard(inspection) for guard in guards), StepResult())
    return with_approval_ids(found, inspection)


def begin_old_tests(context: Context, so_far: StepResult) -> StepResult:
    inspection = Inspection(context)
    inspection.files.require_readable()
    old_tests.begin(inspection)
    return StepResult()


def guard_tests(context: Context, so_far: StepResult) -> StepResult:
    inspection = _after_the_repeats(context, so_far)
    inspection.files.require_readable()
    return _ask_until_one_objects(ON_TESTS, inspection)


def begin_sensing(context: Context, so_far: StepResult) -> StepResult:
    if _has_source_to_guard(context):
        _after_the_repeats(context, so_far).sensing.begin()
    return StepResult()


def guard_source(context: Context, so_far: StepResult) -> StepResult:
    if not _has_source_to_guard(context):
        return StepResult()
    from greenproof.guards.on_source import ON_SOURCE

    context.progress.activity("Finding out why the tests pass")
    inspection = _after_the_repeats(context, so_far)
    result = _ask_until_one_objects(ON_SOURCE, inspection)
    return result + StepResult(warnings=[_UNWATCHED] * inspection.sensing.has_failed)


def run_holdout(context: Context, so_far: StepResult) -> StepResult:
    return holdout.inspect(_after_the_repeats(context, so_far))


def _has_source_to_guard(context: Context) -> bool:
    """The experiments alter code as a mutant does, and so share its switch."""
    request, first = context.request, context.first
    # A loop's agent has work to do until its check is green.
    is_due = request.mutants and bool(first.tests) and (request.of_change or first.green)
    return is_due and any(map(language_of, context.change.files))


def _after_the_repeats(context: Context, so_far: StepResult) -> Inspection:
    flaky = [red.test for red in so_far.of(Dimension.RED) if not red.is_steady]
    return Inspection(context, so_far.repeats, flaky)


def _ask_until_one_objects(guards: Iterable[Guard], inspection: Inspection) -> StepResult:
    result, excuses = StepResult(), inspection.context.request.excuses
    for guard in guards:
        if all(excuses.apply(found).is_approved for found in result.errors):
            result += with_approval_ids(guard(inspection), inspection)
    return result
