"""A revert control's verdict."""

import os

from greenproof.flakes.revert.case import Case
from greenproof.model.decision import REASONS, Decision
from greenproof.model.findings import Red, Severity
from greenproof.model.text import plural
from greenproof.model.verdict import Headline, ReportView, Verdict

# For each decision: what it means, its style, and the next step.
_WORDS = {
    Decision.INCOMPLETE: ("No decision", "yellow", "Fix that, and run this again."),
    Decision.ENVIRONMENT_SKEW: (
        "The runners are not alike",
        "yellow",
        "Compare their logs and fixtures, and remove the difference. Then run this again.",
    ),
    Decision.NO_FAILURE: (
        "No failure",
        "green",
        "If it is rarer than this, give a larger --k.",
    ),
    Decision.STABLE_PATCH_FAIL: ("A real failure", "red", "Fix the code. This is not a flake."),
    Decision.HARNESS_NOT_PATCH: (
        "The harness owns this flake",
        "yellow",
        "File the ticket. To let merges pass meanwhile, a person runs:",
    ),
    Decision.PARENT_ALREADY_FAILS: (
        "It was broken before the patch",
        "red",
        "Finish the fix: the patch makes it pass only some of the time.",
    ),
    Decision.PATCH_FREEZE_CANDIDATE: (
        "The patch owns this flake",
        "yellow",
        "Fix the patch. The gate lets this flake by only if the policy says `patch_flake: freeze`, "
        "and the record is committed.",
    ),
}


def control_verdict(case: Case) -> Verdict:
    if not (record := case.record):
        return Verdict(warnings=case.warnings)
    subject, (label, tone, step) = record.subject, _WORDS[record.decision]
    reason = None if record.freeze else REASONS[record.decision]
    waivable = record.decision is Decision.HARNESS_NOT_PATCH
    ticket = case.path.with_suffix(".md") if f"{record.id}.md" in record.attachments else None
    notes = (
        [f"Frozen for this {record.freeze.scope} until {record.freeze.expires:%Y-%m-%d}."]
        if record.freeze
        else []
    )
    if subject:
        before = (
            f", after {plural(subject.tests_before, 'other test')}" if subject.tests_before else ""
        )
        notes.insert(0, f"{subject.test or subject.check}{before}: {record.decision}")
    if waivable and record.freeze:
        step, waivable = "Commit the record, and fix the harness before then.", False
    finding = Red(
        test=record.test,
        severity=Severity.ERROR if reason else Severity.WARNING,
        detail=record.reason,
        halts_as=reason,
        control=record,
    )
    view = ReportView(
        command="revert-control",
        workdir=case.workdir,
        headline=Headline(label, tone, record.reason),
        notes=notes or [record.decision],
        records=[record],
        next_step=step,
        next_command=f"greenproof freeze harness {record.id} --expires 14d" if waivable else None,
        facts={
            "Check": subject and subject.check,
            "Patch": record.patch_id,
            "Without it": record.revert_id,
            "Witness": record.witness_id,
            "Record": record.id,
        },
        footer=[
            f"{name}: {os.path.relpath(path)}"
            for name, path in (("Ticket", ticket), ("Record", case.path))
            if path
        ],
    )
    keys = record.model_dump(mode="json") | {
        "record": str(case.path),
        "test": record.test,
        "tree": subject and subject.tree,
        "commit": subject and subject.commit,
        "ticket": ticket and str(ticket),
    }
    return Verdict(
        reason=reason,
        findings=[finding] if reason or record.freeze else (),
        warnings=[*case.warnings, *record.caveats()],
        result=keys,
        view=view,
    )
