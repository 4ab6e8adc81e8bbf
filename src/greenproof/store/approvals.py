"""Approval records, which teams commit, and this checkout's violations that could have one."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from pydantic import Field

from greenproof.git.trees import STATE_FOLDER
from greenproof.rules.approvals import APPROVAL_ID, Approval
from greenproof.rules.findings import Excuse, ExcuseKind
from greenproof.store.files import BadJson, Format
from greenproof.store.state import state_folder

FOLDER = Path(STATE_FOLDER, "records", "approvals")
PENDING = "pending.json"
_PENDING_KEPT = 5000
_Id = Annotated[str, Field(pattern=f"^{APPROVAL_ID.pattern}$")]


@dataclass(frozen=True, kw_only=True)
class Pending:
    """A violation that a verdict has shown."""

    approval_id: _Id
    test: str | None = None
    detail: str | None = None
    tree: str | None = None
    # The files that an approval would cover, from the workdir, each as `digest_of` gave it.
    files: dict[str, str]


@dataclass(frozen=True)
class _AllPending:
    violations: list[Pending]


@dataclass(frozen=True, kw_only=True)
class _ApprovalRecord:
    approval_id: _Id
    test: str | None = None
    paths: tuple[str, ...] = ()
    detail: str | None = None
    reason: str = ""
    by: str | None = None
    created: str = ""


_PENDING, _RECORD = Format(_AllPending), Format(_ApprovalRecord)


def digest_of(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()[:16] if path.is_file() else ""


def read_approvals(workdir: Path) -> tuple[list[Approval], list[str]]:
    """With a warning for each file that is none. An error would let a hook's agent through."""
    approvals, warnings = [], []
    for path in sorted((workdir / FOLDER).glob("*.json")):
        try:
            approvals.append(_read_approval(path))
        except BadJson as error:
            warnings.append(f"{FOLDER / path.name} approves nothing: it {error}.")
    return approvals, warnings


def write_approval(workdir: Path, pending: Pending, reason: str, by: str | None) -> Approval:
    path = workdir / FOLDER / f"{pending.approval_id}.json"
    record = _ApprovalRecord(
        approval_id=pending.approval_id,
        test=pending.test,
        paths=tuple(pending.files),
        detail=pending.detail,
        reason=reason,
        by=by,
        created=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
    )
    _RECORD.write(path, record, state_folder(workdir))
    return _read_approval(path)


def discard_approvals(workdir: Path, paths: Iterable[str]) -> None:
    """Delete those of `paths`, which are from the workdir, that are approval records."""
    for path in map(Path, paths):
        if path.parent == FOLDER:
            (workdir / path).unlink(missing_ok=True)


def read_pending(workdir: Path) -> list[Pending]:
    """The latest come last. A damaged file counts as none, since the next verdict replaces it."""
    with suppress(BadJson):
        return _PENDING.read(workdir / STATE_FOLDER / PENDING).violations
    return []


def add_pending(workdir: Path, new: Sequence[Pending]) -> None:
    ids = {pending.approval_id for pending in new}
    old = [pending for pending in read_pending(workdir) if pending.approval_id not in ids]
    _PENDING.write(state_folder(workdir) / PENDING, _AllPending([*old, *new][-_PENDING_KEPT:]))


def _read_approval(path: Path) -> Approval:
    record = _RECORD.read(path)
    # A reviewer must see from the name alone that a record is new.
    if record.approval_id != path.stem:
        raise BadJson("is not named after its approval_id")
    if not record.reason.strip():
        raise BadJson("gives no reason")
    excuse = Excuse(ExcuseKind.APPROVAL, record.reason, record.by or None, str(FOLDER / path.name))
    return Approval(covers=record.approval_id, excuse=excuse)
