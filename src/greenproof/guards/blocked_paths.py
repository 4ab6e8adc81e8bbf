"""The change touches a path that --blocked-path names, or greenproof's own config."""

from greenproof.guards.files import GuardedFiles
from greenproof.guards.first_config import added_config
from greenproof.guards.inspection import Inspection, approval
from greenproof.rules.findings import Violation, violation
from greenproof.rules.halts import Reason
from greenproof.rules.step_result import StepResult


def blocked_paths(inspection: Inspection) -> StepResult:
    """The change touches a path that --blocked-path names, or greenproof's own config."""
    files, first = inspection.files, added_config(inspection)
    blocked = (path for path in files.changed if files.blocks(path) and path != first)
    unreviewed = first and f"This change adds {files.shown(first)}, so nobody has reviewed it yet."
    return StepResult(
        findings=[off_limits(files, path) for path in blocked],
        warnings=[unreviewed] if unreviewed else (),
    )


def off_limits(files: GuardedFiles, path: str) -> Violation:
    shown = files.shown(path)
    return violation(
        f"{shown} is off limits, and was changed.",
        about=f"blocked {shown}",
        paths=(shown,),
        approve=None if files.is_named(path) else approval([shown]),
        reason=Reason.BLOCKED_PATH_MODIFIED,
    )
