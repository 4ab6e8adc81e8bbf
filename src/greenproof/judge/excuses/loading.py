"""Which excuses count for a change: those of its base, and those that a person has vouched for."""

import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from typing import Protocol, Self, TypeVar

from greenproof.judge.context import Request
from greenproof.judge.excuses import baseline, quarantine
from greenproof.judge.excuses.approvals import Approval, Vouched, read_approvals
from greenproof.judge.excuses.baseline import parse_baseline
from greenproof.judge.excuses.quarantine import parse_quarantine
from greenproof.judge.excuses.records import Records
from greenproof.judge.excuses.rule import Excuses
from greenproof.judge.policy import CONFIG_NAMES, PatchFlake, ProjectPolicy
from greenproof.model.decision import Record
from greenproof.model.errors import Reason
from greenproof.model.findings import Violation, violation
from greenproof.model.text import listing
from greenproof.repo.bases import Base
from greenproof.repo.snapshot import Snapshot
from greenproof.repo.stored import BadJson, committed_file
from greenproof.repo.trees import STATE_FOLDER, differences, read_file, unchanged_since

_RECORDS = f"{STATE_FOLDER}/records"


class _Entry(Protocol):
    @property
    def test(self) -> str | None: ...

    def is_within(self, others: Iterable[Self]) -> bool: ...


Entry = TypeVar("Entry", bound=_Entry)


def load_excuses(
    asked: Request, snapshot: Snapshot, base: Base | None, policy: ProjectPolicy
) -> tuple[Excuses, list[str]]:
    """Also returns warnings. Without a base, the working tree's entries count."""
    loader = _Loader(asked, snapshot, base, policy)
    return loader.load(), loader.warnings


class _Loader:
    def __init__(
        self, asked: Request, snapshot: Snapshot, base: Base | None, policy: ProjectPolicy
    ) -> None:
        self._asked, self._snapshot, self._base, self._policy = asked, snapshot, base, policy
        self._workdir = asked.workdir
        recorded, self.warnings = read_approvals(self._workdir)
        vouched = Vouched(self._workdir)
        counted = [a for a in recorded if self._is_trusted(str(a.excuse.record)) or a in vouched]
        self._so_far = replace(
            asked.excuses,
            approvals=(*counted, *asked.excuses.approvals),
            waived=asked.waived.union(policy.waive),
            unvouched=tuple(_unvouched(each) for each in recorded if each not in counted),
        )
        self._added: list[Violation] = []

    def load(self) -> Excuses:
        return replace(
            self._so_far,
            baseline=self._entries(baseline.NAME, parse_baseline),
            quarantine=self._entries(quarantine.NAME, parse_quarantine),
            freezes=self._freezes(),
            added=tuple(self._added),
        )

    def _entries(self, name: str, parse: Callable[[bytes], tuple[Entry, ...]]) -> tuple[Entry, ...]:
        """A change may take entries out at once."""

        def parsed(data: bytes, title: str) -> tuple[Entry, ...]:
            try:
                return parse(data)
            except BadJson as error:
                self.warnings.append(f"{title} excuses nothing: it {error}.")
                return ()

        working = parsed(new_text := committed_file(self._workdir / name), name)
        if not (working and self._base) or self._so_far.writes_baseline:
            return working
        old_text = read_file(self._snapshot.git, self._base.tree, self._from_root(name))
        old = parsed(old_text, f"The base's {name}")
        if not (wider := [entry for entry in working if not entry.is_within(old)]):
            return working
        tests = [entry.test for entry in wider]
        content = ascii([text.replace(b"\r\n", b"\n") for text in (old_text, new_text)])
        if self._is_approved(name, tests, content) or self._is_being_tried():
            return working
        kept = (entry for entry in working if entry not in wider)
        return tuple(dict.fromkeys((*kept, *(entry for entry in old if entry.test in tests))))

    def _freezes(self) -> tuple[Record, ...]:
        records = (standing.record for standing in Records(self._workdir).standings())
        return tuple(record for record in records if record and self._counts(record))

    def _counts(self, record: Record) -> bool:
        assert record.freeze
        if record.freeze.scope == "patch":
            # The gate makes these itself, and measures them again when it uses them.
            return self._policy.patch_flake is PatchFlake.FREEZE
        path = f"{_RECORDS}/{record.id}.json"
        return (
            record.freeze.has_expired
            or self._is_trusted(path)
            or self._is_approved(path, [record.test], record.checksum)
        )

    def _is_approved(self, path: str, tests: Collection[str | None], content: str) -> bool:
        named = listing([test or "the check" for test in tests], 6)
        found = violation(
            f"{path} has a new or wider excuse for {named}.",
            about=f"blocked {path}",
            paths=(path,),
            reason=Reason.BLOCKED_PATH_MODIFIED,
        )
        digest = sha256(content.encode()).hexdigest()[:16]
        self._added.append(found := replace(found, approval_id=f"{found.id}.{digest}"))
        is_approved = bool(self._so_far.apply(found).excused_by)
        if not (is_approved or self._asked.decides or self._is_being_tried()):
            self.warnings.append(f"{found.detail} It counts once it is approved or merged.")
        return is_approved

    def _is_being_tried(self) -> bool:
        """The doctor is asked about nothing but our own files, as after --write-baseline."""
        if self._asked.decides or not self._base:
            return False
        own = map(self._from_root, (baseline.NAME, quarantine.NAME, *CONFIG_NAMES))
        return {*differences(self._snapshot.git, self._base.tree, self._snapshot.tree)} <= {*own}

    def _is_trusted(self, record: str) -> bool:
        return self._policy.trust_records or self._from_root(record) in self._records_of_base

    @cached_property
    def _records_of_base(self) -> set[str]:
        commit = self._base.commit if self._base else self._snapshot.commit
        folder = self._from_root(_RECORDS)
        return unchanged_since(self._snapshot.git, commit, folder) if commit else set()

    def _from_root(self, path: str) -> str:
        return os.path.relpath(self._workdir / path, self._snapshot.root)


def _unvouched(approval: Approval) -> Violation:
    """Under the record's own id, so that approving this needs no further record."""
    path = str(approval.excuse.record)
    found = violation(
        f"{path} is new, and no person has vouched for it here.",
        about=f"blocked {path}",
        paths=(path,),
        reason=Reason.BLOCKED_PATH_MODIFIED,
    )
    return replace(found, approval_id=approval.covers)
