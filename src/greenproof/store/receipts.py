"""Receipts: JSON Lines that are only ever added to, each entry sealed with the one before."""

import json
import os
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from greenproof.git.trees import STATE_FOLDER
from greenproof.rules.halts import GreenproofError, Reason, UsageError
from greenproof.rules.receipt import Entry, Receipt
from greenproof.rules.secrets import masked
from greenproof.store.files import write_atomically

FORMAT_VERSION = 1
MAX_BYTES = 256 << 20
_FILE_NAME = "receipt.jsonl"


def receipt_path(workdir: Path, run_id: str) -> Path:
    return workdir / STATE_FOLDER / "runs" / run_id / _FILE_NAME


def find_receipt(workdir: Path, named: str | None) -> Path | None:
    """By run id or path; else the one that was written last."""
    if named:
        places = (receipt_path(workdir, named), Path(named), Path(named, _FILE_NAME))
        return next((path.resolve() for path in places if path.is_file()), None)
    found = (workdir / STATE_FOLDER).glob(f"runs/*/{_FILE_NAME}")
    return max(found, key=lambda path: path.stat().st_mtime_ns, default=None)


def read_receipt(path: Path) -> Receipt:
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is over {MAX_BYTES >> 20} MiB.", "Is it a receipt?")
    entries: list[Entry] = []
    intact = True
    for line in path.read_bytes().splitlines():
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            # A kill can cut a line short. If a whole entry is lost, the next one's seal shows it.
            continue
        version = entry.get("format_version") if isinstance(entry, dict) else None
        if not entries and isinstance(version, int) and version > FORMAT_VERSION:
            raise GreenproofError(
                Reason.WORKSPACE_INVALID,
                f"{path} has format {version}; this greenproof reads format {FORMAT_VERSION}.",
                "Upgrade greenproof.",
            )
        intact = intact and isinstance(entry, dict) and entry.get("seal") == _seal(entry, entries)
        if intact:
            entries.append(entry)
    if not entries:
        raise GreenproofError(
            Reason.OBJECTIVE_UNVERIFIED,
            f"{path} does not start as a receipt that greenproof wrote.",
            "Name a run by its id, or restore the file.",
        )
    return Receipt(path, entries, intact)


def append(receipt: Receipt, event: str, **fields: object) -> Entry:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    entry: Entry = json.loads(json.dumps({"event": event, "at": now, **masked(fields)}))
    entry["seal"] = _seal(entry, receipt.entries)
    receipt.entries.append(entry)
    if len(receipt.entries) == 1:
        restore(receipt)
        return entry
    with receipt.path.open("a+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\n" * (file.read(1) != b"\n") + _line(entry))
        file.flush()
        os.fsync(file.fileno())
    return entry


def restore(receipt: Receipt) -> None:
    """Write it whole, as we know it. For its first entry, and after an agent has been at it."""
    write_atomically(receipt.path, b"".join(map(_line, receipt.entries)))


def _line(entry: Entry) -> bytes:
    return f"{json.dumps(entry)}\n".encode()


def _seal(entry: Entry, before: list[Entry]) -> str:
    sealed = entry | {"seal": before[-1]["seal"] if before else ""}
    return sha256(json.dumps(sealed, sort_keys=True).encode()).hexdigest()[:32]
