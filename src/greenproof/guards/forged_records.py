"""A stored decision is not as greenproof wrote it."""

from greenproof.guards.inspection import Inspection
from greenproof.rules.findings import violation
from greenproof.rules.step_result import StepResult
from greenproof.store.records import Records, State


def forged_records(inspection: Inspection) -> StepResult:
    """A stored decision is not as greenproof wrote it."""
    standings = Records(inspection.context.request.workdir).standings()
    return StepResult(
        findings=[
            violation(f"The record {s.id} is forged or damaged. {s.detail}", about=f"record {s.id}")
            for s in standings
            if s.state is State.EDITED
        ],
        warnings=[
            f"The freeze {s.id} is void. {s.detail}" for s in standings if s.state is State.MISSING
        ],
    )
