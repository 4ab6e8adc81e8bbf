"""A decision in the making. Its record is on disk, as INCOMPLETE, from the first step on."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from greenproof.rules.bundle import Bundle
from greenproof.rules.matrix import Decision, Ruling
from greenproof.rules.record import Cells, Freeze, Record, Subject
from greenproof.rules.secrets import masked
from greenproof.rules.ticket import ticket
from greenproof.store.records import Records, new_id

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
