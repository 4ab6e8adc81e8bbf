"""--integrity-cmd no longer lists a test that it listed at the start."""

from greenproof.guards.inspection import Inspection, approval
from greenproof.measure.base_run import list_ids
from greenproof.model.errors import GreenproofError
from greenproof.model.findings import violation
from greenproof.model.step_result import StepResult
from greenproof.model.test_id import TestId


def inspect(inspection: Inspection) -> StepResult:
    context, files = inspection.context, inspection.files
    command = context.request.guards.integrity_command
    if not (command and context.change.base_run.ids):
        return StepResult()
    try:
        ids = list_ids(context.engine, context.mode, "--integrity-cmd", command, may_be_empty=False)
    except GreenproofError as error:
        # Code that does not build cannot list its tests, and buys no green.
        found = violation(error.cause, about="no list of ids", failure=error.output)
        return StepResult(findings=[found] if inspection.final.green else ())
    return StepResult(
        findings=[
            violation(
                f"--integrity-cmd no longer lists {test}.",
                test=test,
                paths=tuple(map(files.shown, files.files_of(test))),
                approve=approval([TestId(test).without_parameters]),
            )
            for test in sorted(context.change.base_run.ids - ids)
        ]
    )
