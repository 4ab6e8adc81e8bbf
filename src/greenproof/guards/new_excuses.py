"""The change adds an excuse, which would loosen its own gate and that of every later change."""

from collections.abc import Collection

from greenproof.guards.inspection import Inspection
from greenproof.rules.findings import Violation
from greenproof.rules.step_result import StepResult


def added_excuses(inspection: Inspection) -> StepResult:
    """An excuse that the change adds would loosen its own gate, and that of later changes."""
    return StepResult(findings=inspection.context.request.excuses.added)


def unvouched_approvals(inspection: Inspection, found: Collection[Violation]) -> StepResult:
    """One that fits nothing today would be in the base, and so count, when its edit comes."""
    needed = {finding.approval_id for finding in found}
    waiting = {finding.approval_id for finding in found if finding.is_error}
    records = inspection.context.request.excuses.unvouched
    return StepResult(
        findings=[record for record in records if record.approval_id not in needed],
        warnings=[
            f"{record.detail} It counts after `greenproof approve` at a terminal, or under the "
            "policy `trust_records: true`."
            for record in records
            if record.approval_id in waiting
        ],
    )
