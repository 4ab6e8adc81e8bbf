"""The change first adds the config, and so chooses its own check. That must run some test."""

from greenproof.guards.inspection import Inspection
from greenproof.rules.findings import violation
from greenproof.rules.halts import Reason
from greenproof.rules.harness import guess_checks
from greenproof.rules.observation import Outcome
from greenproof.rules.step_result import StepResult


def first_config_without_tests(inspection: Inspection) -> StepResult:
    """The change first adds the config, and so chooses its own check. That must run some test."""
    request, outcomes = inspection.context.request, set(inspection.final.tests.values())
    added, command = added_config(inspection), request.check.command
    if not added or outcomes - {Outcome.SKIPPED}:
        return StepResult()
    # Such as `cargo test`, whose tests we cannot see one by one.
    if not outcomes and command in (guess.command for guess in guess_checks(request.workdir)):
        return StepResult()
    shown = inspection.files.shown(added)
    found = violation(
        f"This change adds {shown}, and its check `{command}` was not seen to run any test.",
        about=f"blocked {shown}",
        paths=(shown,),
        reason=Reason.BLOCKED_PATH_MODIFIED,
    )
    return StepResult(findings=[found])


def added_config(inspection: Inspection) -> str | None:
    """Adding it needs no approval, since there would be no gate without it."""
    files = inspection.files
    present = set(filter(files.is_own, (*files.snapshot.files, *files.changed)))
    if not (inspection.context.request.guards.needs_config and len(present) == 1):
        return None
    (path,) = present
    return path if files.changed.get(path) == "A" and not files.is_named(path) else None
