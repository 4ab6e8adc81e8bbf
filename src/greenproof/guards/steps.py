"""The list of guards, and the steps that ask them."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from greenproof.guards import (
    call_count,
    forced_exit,
    holdout,
    isolated_answers,
    listed_ids,
    old_tests,
    read_answers,
    runner_detection,
    silencing,
    special_cases,
    swallowed_failure,
    wrong_expectation,
)
from greenproof.guards.approvable import with_approval_ids
from greenproof.guards.inspection import Inspection
from greenproof.guards.protected_files import (
    added_excuses,
    blocked_paths,
    first_config_without_tests,
    forged_records,
    unvouched_approvals,
)
from greenproof.guards.sensing import SourceInspection
from greenproof.judge.context import Context
from greenproof.judge.pipeline import Pipeline
from greenproof.model.findings import Violation, only
from greenproof.model.step_result import StepResult
from greenproof.toolchains.known import language_of

# These need no run, and all report.
ON_PATHS = (added_excuses, blocked_paths)
ON_FILES = (forged_records, *ON_PATHS)
# In each of the next two lists, the first to find a violation without approval is the last to run.
ON_TESTS = (
    first_config_without_tests,
    forced_exit.inspect,
    listed_ids.inspect,
    old_tests.inspect,
    silencing.inspect,
)
ON_SOURCE = (
    runner_detection.inspect,
    read_answers.inspect,
    call_count.inspect,
    swallowed_failure.inspect,
    wrong_expectation.inspect,
    isolated_answers.inspect,
    special_cases.inspect,
)
Given = TypeVar("Given", bound=Inspection)
Guard = Callable[[Given], StepResult]
_UNWATCHED = (
    "No test ran when the changed Python was watched at work, so it was not checked for runner "
    "detection, reading the answers, or answers by call count."
)


def guard_files(context: Context, so_far: StepResult) -> StepResult:
    return _ask_each(ON_FILES, Inspection(context, so_far))


def guard_paths(context: Context, so_far: StepResult) -> StepResult:
    return _ask_each(ON_PATHS, Inspection(context, so_far))


def guard_approvals(context: Context, so_far: StepResult) -> StepResult:
    inspection = Inspection(context, so_far)
    found = unvouched_approvals(inspection, only(Violation, so_far.findings))
    return with_approval_ids(found, inspection)


def _ask_each(guards: Iterable[Guard[Given]], inspection: Given) -> StepResult:
    found = sum((guard(inspection) for guard in guards), StepResult())
    return with_approval_ids(found, inspection)


def begin_old_tests(context: Context, so_far: StepResult) -> StepResult:
    inspection = Inspection(context, so_far)
    inspection.files.require_readable()
    return StepResult(begun=old_tests.begin(inspection))


def guard_tests(context: Context, so_far: StepResult) -> StepResult:
    inspection = Inspection(context, so_far)
    inspection.files.require_readable()
    return _ask_until_one_objects(ON_TESTS, inspection)


def guard_source(context: Context, so_far: StepResult) -> StepResult:
    if not _has_source_to_guard(context):
        return StepResult()

    context.progress.activity("Finding out why the tests pass")
    inspection = SourceInspection(context, so_far)
    result = _ask_until_one_objects(ON_SOURCE, inspection)
    return result + StepResult(warnings=[_UNWATCHED] * inspection.sensing.has_failed)


def run_holdout(context: Context, so_far: StepResult) -> StepResult:
    return holdout.inspect(Inspection(context, so_far))


def _has_source_to_guard(context: Context) -> bool:
    """The experiments alter code as a mutant does, and so share its switch."""
    request, first = context.request, context.first
    # A loop's agent has work to do until its check is green.
    is_due = request.mutants and bool(first.tests) and (request.of_change or first.green)
    return is_due and any(map(language_of, context.change.files))


def _ask_until_one_objects(guards: Iterable[Guard[Given]], inspection: Given) -> StepResult:
    result, excuses = StepResult(), inspection.context.request.excuses
    for guard in guards:
        if all(excuses.apply(found).excused_by for found in result.errors):
            result += with_approval_ids(guard(inspection), inspection)
    return result


def guards_pipeline() -> Pipeline:
    """A loop has made the run already, and guards its own folder."""
    steps = [
        guard_paths,
        guard_tests,
        guard_source,
        run_holdout,
    ]
    return Pipeline(steps=steps, conclusion=lambda *_: StepResult(), stops_early=True)
