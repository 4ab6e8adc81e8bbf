"""A person's approval of a violation: its id, its record, and the note that vouches for it."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from pydantic import Field

from greenproof.model.findings import Excuse, ExcuseKind, Finding, Violation, only
from greenproof.repo.git import Git
from greenproof.repo.stored import BadJson, Format, state_folder
from greenproof.repo.trees import STATE_FOLDER

ALL = "all"
_BY_FLAG = Excuse(ExcuseKind.APPROVAL, "--approve was given")
# A finding's id, and after the dot a digest of the content that it was found in.
APPROVAL_ID = re.compile(r"[0-9a-f]{10}\.[0-9a-f]{16}")
FOLDER = Path(STATE_FOLDER, "records", "approvals")
PENDING = "pending.json"
_PENDING_KEPT = 2000
_Id = Annotated[str, Field(pattern=f"^{APPROVAL_ID.pattern}$")]


def parse_id(value: str) -> str:
    text = value.strip().lower()
    if not (text == ALL or APPROVAL_ID.fullmatch(text) or re.fullmatch(r"[0-9a-f]{10}", text)):
        raise ValueError(f"{value!r} is not a violation's id. Copy it whole from the gate's report")
    return text


@dataclass(frozen=True, kw_only=True)
class Approval:
    # An approval id. That of --approve may also be a finding's id, or "all".
    covers: str
    excuse: Excuse = _BY_FLAG
    # As `Pending.parts` had them.
    parts: tuple[tuple[str, str], ...] = ()

    def fits(self, finding: Violation) -> bool:
        approval_id = finding.approval_id
        return bool(approval_id and self.covers in (approval_id, finding.id, ALL))


def approve_command(ids: Sequence[str], workdir: str = ".") -> str:
    """Without ids, it shows what the last verdict here has listed, and asks."""
    place = () if workdir == "." else ("--workdir", workdir)
    return shlex.join(("greenproof", "approve", *ids, *place)) + ' --reason "..."' * bool(ids)


def approval_ids(findings: Iterable[Finding]) -> list[str]:
    return [f.approval_id for f in only(Violation, findings) if f.is_error and f.approval_id]


@dataclass(frozen=True, kw_only=True)
class Pending:
    """A violation that a verdict has shown."""

    approval_id: _Id
    test: str | None = None
    detail: str | None = None
    tree: str | None = None
    # The files that an approval would cover, from the workdir, each as `digest_of` gave it.
    files: dict[str, str]
    # What its id is made from, by name, so that an approval can say why it has lapsed.
    parts: dict[str, str] = field(default_factory=dict)
    old: str = ""
    new: str = ""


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
    parts: dict[str, str] = field(default_factory=dict)


_PENDING, _RECORD = Format(_AllPending), Format(_ApprovalRecord)


def digest_of(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()[:16] if path.is_file() else ""


def read_approvals(workdir: Path) -> tuple[list[Approval], list[str]]:
    """A damaged record gets a warning, since an error would let a hook's agent through."""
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
        parts=pending.parts,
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
    # Only those of the latest tree are shown again.
    old = [
        pending if pending.tree == new[0].tree else replace(pending, old="", new="")
        for pending in read_pending(workdir)
        if pending.approval_id not in ids
    ]
    _PENDING.write(state_folder(workdir) / PENDING, _AllPending([*old, *new][-_PENDING_KEPT:]))


def _read_approval(path: Path) -> Approval:
    record = _RECORD.read(path)
    # A reviewer must see from the name alone that a record is new.
    if record.approval_id != path.stem:
        raise BadJson("is not named after its approval_id")
    if not record.reason.strip():
        raise BadJson("gives no reason")
    excuse = Excuse(ExcuseKind.APPROVAL, record.reason, record.by or None, str(FOLDER / path.name))
    return Approval(covers=record.approval_id, excuse=excuse, parts=tuple(record.parts.items()))


class Vouched:
    """Which approvals a person gave on this machine. It lies outside every repository.

    Each is an empty file, whose name is a digest of the repository and of what the record says.
    """

    def __init__(self, workdir: Path) -> None:
        self._workdir = workdir
        state = os.environ.get("XDG_STATE_HOME", "")
        home = Path(state) if os.path.isabs(state) else Path.home() / ".local/state"
        self._folder = home / "greenproof/vouched-1"

    def add(self, approval: Approval) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._path(approval).touch()

    def __contains__(self, approval: Approval) -> bool:
        return os.path.isfile(self._path(approval))

    def _path(self, approval: Approval) -> Path:
        said = (self._repository, approval.covers, approval.excuse.reason, approval.excuse.by)
        return self._folder / sha256(ascii(said).encode()).hexdigest()

    @cached_property
    def _repository(self) -> str:
        """The same from each of its worktrees."""
        folder = Git(self._workdir).attempt("rev-parse", "--git-common-dir").stdout
        return os.path.realpath(self._workdir / os.fsdecode(folder).removesuffix("\n"))
