"""Approval records, which teams commit, and this checkout's violations that could have one."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from greenproof.git.trees import STATE_FOLDER
from greenproof.rules.approvals import APPROVAL_ID, Approval
from greenproof.rules.findings import Excuse, ExcuseKind
from greenproof.store.files import BadJson, read_json_object, write_atomically
from greenproof.store.state import state_folder

FORMAT_VERSION = 1
FOLDER = Path(STATE_FOLDER, "records", "approvals")
PENDING = "pending.json"
_PENDING_KEPT = 5000


@dataclass(frozen=True, kw_only=True)
class Pending:
    """A violation that a verdict has shown."""

    approval_id: str
    test: str | None = None
    detail: str | None = None
    tree: str | None = None
    # The files that an approval would cover, from the workdir, each as `digest_of` gave it.
    files: dict[str, str]


def digest_of(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()[:16] if path.is_file() else ""


def read_approvals(workdir: Path) -> tuple[list[Approval], list[str]]:
    """With a warning for each file that is none. An error would let a hook's agent through."""
    approvals, warnings = [], []
    for path in sorted((workdir / FOLDER).glob("*.json")):
        shown = str(FOLDER / path.name)
        try:
            approvals.append(_approval(_read(path), shown))
        except BadJson as error:
            warnings.append(f"{shown} approves nothing: it {error}.")
    return approvals, warnings


def write_approval(workdir: Path, pending: Pending, reason: str, by: str | None) -> Approval:
    path = workdir / FOLDER / f"{pending.approval_id}.json"
    keys = {
        "approval_id": pending.approval_id,
        "test": pending.test,
        "paths": list(pending.files),
        "detail": pending.detail,
        "reason": reason,
        "by": by,
        "created": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
    }
    _write(workdir, path, keys)
    return _approval(_read(path), str(FOLDER / path.name))


def discard_approvals(workdir: Path, paths: Iterable[str]) -> None:
    """Delete those of `paths`, which are from the workdir, that are approval records."""
    for path in map(Path, paths):
        if path.parent == FOLDER:
            (workdir / path).unlink(missing_ok=True)


def read_pending(workdir: Path) -> list[Pending]:
    """The latest come last. A damaged file counts as none, since the next verdict replaces it."""
    with suppress(BadJson, KeyError, TypeError):
        found = [Pending(**keys) for keys in _read(workdir / STATE_FOLDER / PENDING)["violations"]]
        if all(APPROVAL_ID.fullmatch(p.approval_id) and isinstance(p.files, dict) for p in found):
            return found
    return []


def add_pending(workdir: Path, new: Sequence[Pending]) -> None:
    ids = {pending.approval_id for pending in new}
    old = [pending for pending in read_pending(workdir) if pending.approval_id not in ids]
    kept = [asdict(pending) for pending in (*old, *new)][-_PENDING_KEPT:]
    _write(workdir, workdir / STATE_FOLDER / PENDING, {"violations": kept})


def _approval(keys: dict[str, Any], shown: str) -> Approval:
    covers, reason, by = map(keys.get, ("approval_id", "reason", "by"))
    # A reviewer must see from the name alone that a record is new.
    if not (covers == Path(shown).stem and APPROVAL_ID.fullmatch(covers)):
        raise BadJson("is not named after its approval_id")
    if not (isinstance(reason, str) and reason.strip()):
        raise BadJson("gives no reason")
    excuse = Excuse(ExcuseKind.APPROVAL, reason, str(by) if by else None, shown)
    return Approval(covers=covers, excuse=excuse)


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            keys = read_json_object(file)
    except OSError as error:
        raise BadJson(f"cannot be read ({error.strerror})") from None
    if keys.get("format_version") != FORMAT_VERSION:
        raise BadJson(f"is not in format {FORMAT_VERSION}, and may need a newer greenproof")
    return keys


def _write(workdir: Path, path: Path, keys: dict[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION} | keys, indent=1, ensure_ascii=False)
    write_atomically(path, f"{text}\n".encode(errors="replace"), staging=state_folder(workdir))
