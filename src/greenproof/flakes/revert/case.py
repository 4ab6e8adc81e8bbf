"""A decision in the making, and its files. The record reads INCOMPLETE until it is made."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from greenproof.judge.excuses.records import Records, new_id
from greenproof.model.decision import (
    TREES,
    Bundle,
    Cells,
    Decision,
    Freeze,
    Record,
    Ruling,
    Subject,
    outcomes,
)
from greenproof.model.errors import UsageError
from greenproof.model.secrets import masked
from greenproof.model.text import safe

_UNFINISHED = "The command ended before the matrix was finished."


class Case:
    def __init__(self, workdir: Path, *, freezes_patch: bool = True) -> None:
        self._freezes_patch = freezes_patch
        self.workdir, self._records = workdir, Records(workdir)
        self._created = datetime.now(UTC).replace(microsecond=0)
        self.id = new_id(self._created)
        self.path = self._records.path(self.id)
        self.ticket: Path | None = None
        self.subject: Subject | None = None
        self.bundle = Bundle()
        self.record: Record | None = None
        self.warnings: list[str] = []
        self._attachments: list[str] = []

    def add(self, **fields: Any) -> None:
        self.bundle = Bundle.model_validate(dict(self.bundle) | fields)

    def attach(self, name: str, data: bytes) -> None:
        self._attachments.append(self._records.attach_log(self.id, name, data))

    def leave_incomplete(self, reason: str = _UNFINISHED) -> Record:
        return self._write(self._draft(Ruling(Decision.INCOMPLETE, reason), None))

    def decide(self, expires: float, *, waive_harness: bool = False) -> Record:
        ruling, freeze = self.bundle.ruling(), None
        owned = ruling.decision is Decision.PATCH_FREEZE_CANDIDATE
        if (owned and self._freezes_patch) or waive_harness:
            end = self._created + timedelta(seconds=expires)
            freeze = Freeze(scope="harness" if waive_harness else "patch", expires=end)
        elif ruling.decision is Decision.HARNESS_NOT_PATCH:
            name = self._records.attach(f"{self.id}.md", ticket(self._draft(ruling, None)).encode())
            self._attachments.append(name)
            self.ticket = self._records.folder / name
        return self._write(self._draft(ruling, freeze))

    def _write(self, record: Record) -> Record:
        self.record = self._records.write(record)
        return self.record

    def _draft(self, ruling: Ruling, freeze: Freeze | None) -> Record:
        bundle = self.bundle
        return Record(
            id=self.id,
            created=self._created,
            decision=ruling.decision,
            reason=masked(ruling.reason),
            witness_id=bundle.witness_id,
            patch_id=bundle.patch_id,
            revert_id=bundle.revert_id,
            k=bundle.k,
            runners=bundle.runners or [],
            cells=Cells(patch=ruling.patch, revert=ruling.revert),
            chance=bundle.chance if ruling.patch and ruling.revert else None,
            subject=self.subject,
            bundle=bundle,
            freeze=freeze,
            attachments=self._attachments,
        )


def classify_bundle(keys: dict[str, Any], workdir: Path, expires: float) -> Case:
    """`keys` is a bundle, or a record that holds one."""
    case = Case(workdir)
    keys = keys["bundle"] if isinstance(keys.get("bundle"), dict) else keys
    try:
        case.bundle = Bundle.model_validate(keys)
    except ValidationError as invalid:
        errors = invalid.errors()
        bad = {error["loc"][0] for error in errors}
        case.bundle = Bundle.model_validate({k: v for k, v in keys.items() if k not in bad})
        where = ".".join(map(str, errors[0]["loc"]))
        case.leave_incomplete(f"The bundle has no valid {where}. {errors[0]['msg']}.")
    else:
        case.decide(expires)
    return case


def waive_harness(named: str, workdir: Path, expires: float) -> Case:
    standing = Records(workdir).find(named)
    record = standing.record
    if not record:
        raise UsageError(
            f"The record {standing.id} is {standing.state}. {standing.detail}",
            "Run revert-control again.",
        )
    if record.decision is not Decision.HARNESS_NOT_PATCH:
        raise UsageError(
            f"The record {record.id} decided {record.decision}.",
            f"Only a flake that the harness owns ({Decision.HARNESS_NOT_PATCH}) can be waived.",
        )
    case = Case(workdir)
    case.subject, case.bundle = record.subject, record.bundle
    case.decide(expires, waive_harness=True)
    return case


def code_span(text: str) -> str:
    """`text` as Markdown that shows it and does nothing else, in a table too."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    escaped = safe(text).replace("|", "\\|")
    return f"{fence} {escaped} {fence}" if "`" in text else f"`{escaped}`"


def ticket(record: Record) -> str:
    bundle, subject = record.bundle, record.subject
    name = (subject.test or subject.check) if subject else f"witness {record.witness_id}"
    rows = [
        f"| {code_span(runner)} | "
        + " | ".join(
            f"{outcomes(bundle.plain_runs, runner, tree).count(False)} of {record.k} failed"
            for tree in TREES
        )
        + " |"
        for runner in record.runners
    ]
    facts = {
        "Check": subject and subject.check,
        "Tree without the patch": record.revert_id,
        "Witness": record.witness_id,
        "Fixture digest": bundle.fixture_digest,
    }
    lines = [
        f"# Flaky harness or fixture: {code_span(name)}",
        "",
        "It fails at times whether or not the patch is applied, on two runners. Look in the test,",
        "its fixtures or the code that was there before.",
        *record.caveats(),
        "",
        "| Runner | With the patch | Without it |",
        "|---|---|---|",
        *rows,
        "",
        *(f"- {title}: {code_span(fact)}" for title, fact in facts.items() if fact),
        f"- [The record]({record.id}.json)",
        *(f"- [{path.rpartition('/')[2]}]({path})" for path in record.attachments),
        "",
        "`greenproof doctor` looks for the cause. Until it is fixed, a person can let merges pass:",
        "",
        f"    greenproof freeze harness {record.id} --expires 14d",
    ]
    return "\n".join([*lines, ""])
