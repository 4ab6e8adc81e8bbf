"""The guards of the files that steer greenproof itself, and of blocked paths."""

from collections.abc import Collection

from greenproof.guards.files import GuardedFiles
from greenproof.guards.inspection import Inspection, approval
from greenproof.judge.excuses.records import Records, State
from greenproof.model.errors import Reason
from greenproof.model.findings import Violation, violation
from greenproof.model.observation import Outcome
from greenproof.model.step_result import StepResult
from greenproof.toolchains.known import guess_checks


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
