"""Receipts: JSON Lines that are only added to, each sealed with the last, and their trees."""

import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.model.secrets import masked
from greenproof.repo.git import Git
from greenproof.repo.stored import write_atomically
from greenproof.repo.trees import STATE_FOLDER, resolve

Entry = dict[str, Any]

_NEXT_STEPS = {
    Reason.SUCCESS_CONDITION_MET: "Review the change, and commit it.",
    Reason.NO_ACTIONABLE_TASKS: "Add a task, or remove the cycle in depends_on.",
    Reason.BLOCKED_PATH_MODIFIED: "Undo that change, and tell the agent what is off limits.",
    Reason.METRIC_INTEGRITY_VIOLATION: "Undo that change, or approve it in a new run.",
    Reason.CHECK_NOT_DETERMINISTIC: "Find out whose flake it is:",
    Reason.HERMETICITY_VIOLATION: "Undo that, or allow the service with --allow-service.",
    Reason.CHECK_HAS_SIDE_EFFECTS: "Have the tests clean up after themselves.",
    Reason.CHECK_INADEQUATE: "Add tests for the lines and mutants that are listed.",
    Reason.VERDICT_STALE: "Stop what else writes to the working tree, and resume.",
    Reason.NO_PROGRESS_DETECTED: "Change the prompt, the agent or the size of the task.",
    Reason.OSCILLATION_DETECTED: "See whether those tests contradict each other.",
    Reason.SAME_TEST_REGRESSED: "Tell the agent what that test protects.",
    Reason.EXECUTION_FAILURE: "Fix that command, and resume.",
}
_LIMITS = {Reason.MAX_ITERATIONS_REACHED: "--max-iterations", Reason.BUDGET_EXCEEDED: "--max-time"}
RECEIPT_FORMAT = 1
MAX_BYTES = 256 << 20
_FILE_NAME = "receipt.jsonl"


@dataclass(frozen=True)
class Receipt:
    path: Path
    entries: list[Entry]
    # False if an entry was edited, added or taken out.
    intact: bool = True

    def all(self, event: str) -> list[Entry]:
        return [entry for entry in self.entries if entry["event"] == event]

    def last(self, event: str) -> Entry:
        return (self.all(event) or [{}])[-1]

    @property
    def run_id(self) -> str:
        return str(self.entries[0]["run_id"])

    @property
    def halt(self) -> Entry:
        """Empty while the loop runs, or if it was killed."""
        return self.entries[-1] if self.entries[-1]["event"] == "halt" else {}

    @property
    def reason(self) -> Reason | None:
        return Reason(self.halt["reason"]) if self.halt else None

    @property
    def higher_limit_would_help(self) -> bool:
        """Whether a limit stopped a loop that was still getting somewhere."""
        iterations = self.all("iteration")
        if self.reason is Reason.CHECK_INADEQUATE:
            return bool(iterations) and (len(iterations) == 1 or iterations[-1]["progressed"])
        return self.reason in _LIMITS and (not iterations or iterations[-1]["progressed"])

    @property
    def next_step(self) -> tuple[str, str | None]:
        """A sentence, and the command that it leads to."""
        reason, resume = self.reason, f"greenproof run --resume --run-id {self.run_id}"
        if self.higher_limit_would_help:
            more = f"--max-iterations {2 * len(self.all('iteration'))}"
            if reason is Reason.BUDGET_EXCEEDED:
                more = f"--max-time {2 * self.halt['seconds'] / 60:.2g}m"
            return "A higher limit would help: it was still making progress.", f"{resume} {more}"
        if reason in _LIMITS:
            assert reason
            return (
                f"A higher {_LIMITS[reason]} would not help: it had stopped making progress.",
                None,
            )
        if reason in (None, Reason.INTERRUPTED):
            return "It did not finish. If it is no longer running, go on with:", resume
        assert reason
        step = _NEXT_STEPS.get(reason, "Fix the check: `greenproof doctor` says how.")
        if reason is not Reason.SUCCESS_CONDITION_MET:
            step = f"A higher limit would not help. {step}"
        return step, self.halt.get("command")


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
        if not entries and isinstance(version, int) and version > RECEIPT_FORMAT:
            raise GreenproofError(
                Reason.WORKSPACE_INVALID,
                f"{path} has format {version}; this greenproof reads format {RECEIPT_FORMAT}.",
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


def add_entry(receipt: Receipt, event: str, **fields: object) -> Entry:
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


class KeptTrees:
    """A git object folder that stands alone, so that no rebase or `git gc` can take from it."""

    def __init__(self, workdir: Path) -> None:
        self.folder = workdir / STATE_FOLDER / "trees"

    def keep(self, git: Git, tree: str) -> None:
        """Only what the tree kept before it lacks is written."""
        (self.folder / "pack").mkdir(parents=True, exist_ok=True)
        marker = self.folder / "last"
        last = marker.read_text() if marker.exists() else ""
        if last == tree:
            return
        source = git.text("rev-parse", "--path-format=absolute", "--git-path", "objects")
        here = git.but_with({"GIT_OBJECT_DIRECTORY": str(self.folder)})
        known = f"^{last}\n" if last and resolve(here, last, "tree") else ""
        here.but_with({"GIT_ALTERNATE_OBJECT_DIRECTORIES": source}).text(
            *("pack-objects", "-q", "--revs", "--window=0", "--compression=1"),
            str(self.folder / "pack/pack"),
            stdin=f"{tree}\n{known}".encode(),
        )
        write_atomically(marker, tree.encode())
