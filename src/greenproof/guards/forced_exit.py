"""The check exits 0 although tests fail, as after `|| true`, and did not do so at the start."""

from greenproof.guards.inspection import Inspection
from greenproof.model.findings import violation
from greenproof.model.observation import Outcome
from greenproof.model.step_result import StepResult
from greenproof.model.text import listing


def inspect(inspection: Inspection) -> StepResult:
    final, files = inspection.final, inspection.files
    red = [test for test, outcome in final.tests.items() if outcome.is_red]
    red = [test for test in red if test not in inspection.forgiven]
    if not (final.green and red) or (inspection.start.green and not inspection.start.clean):
        return StepResult()
    settings = files.settings(inspection.context.change.base_run.command)
    detail = f"The check exits 0 although tests fail: {listing(red)}."
    if ended := [test for test in red if final.tests[test] is Outcome.UNFINISHED]:
        detail = f"The check now ends early, with exit 0, in {listing(ended)}."
    found = violation(
        detail,
        about="forced exit",
        paths=tuple(files.shown(path) for path in settings if not files.allows(path)),
        failure=final.results.failures.get(red[0], ""),
    )
    return StepResult(findings=[found])
