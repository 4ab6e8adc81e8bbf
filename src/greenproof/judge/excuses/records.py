"""The folder of records, which teams commit. See docs/flaky-tests.md.

A freeze is two files: its record, and a pin that holds the record's checksum. So the loss of
either one shows.
"""

import os
import secrets
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from greenproof.engine.workspaces.files import remove
from greenproof.model.decision import Record, checksum
from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.model.secrets import masked
from greenproof.repo.stored import (
    BadJson,
    Format,
    NewerFormat,
    read_limited,
    state_folder,
    write_atomically,
)
from greenproof.repo.trees import STATE_FOLDER

# From the folder of records. Git ignores it.
_LOGS = "../record-logs"


class State(StrEnum):
    VALID = "valid"
    EXPIRED = "expired"
    EDITED = "edited"
    MISSING = "missing"


@dataclass(frozen=True)
class Standing:
    id: str
    state: State
    detail: str = ""
    record: Record | None = None


@dataclass(frozen=True)
class _Pin:
    checksum: str


_RECORD, _PIN = Format(Record), Format(_Pin)


def new_id(now: datetime) -> str:
    return f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


class Records:
    def __init__(self, workdir: Path) -> None:
        self._workdir = workdir
        self.folder = workdir / STATE_FOLDER / "records"

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def write(self, record: Record) -> Record:
        record = record.model_copy(update={"checksum": checksum(record.model_dump(mode="json"))})
        _RECORD.write(self.path(record.id), record, staging := state_folder(self._workdir))
        if record.freeze:
            _PIN.write(self._pin(record.id), _Pin(record.checksum), staging)
        return record

    def attach(self, name: str, data: bytes) -> str:
        write_atomically(self.folder / name, data, staging=state_folder(self._workdir))
        return name

    def attach_log(self, record: str, name: str, data: bytes) -> str:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.attach(f"{_LOGS}/{record}/{name}", os.fsencode(masked(os.fsdecode(data))))

    def find(self, named: str) -> Standing:
        """By id, by the start of one, or by path."""
        stem = Path(named.strip()).name.removesuffix(".json").removesuffix(".freeze")
        names = [name for name in self._names() if stem and name.startswith(stem)]
        if len(names) != 1 and stem not in names:
            raise UsageError(
                f"{named} names {'several records' if names else 'no record'} in {self.folder}.",
                "Give a record's id or path, as revert-control or `freeze list` prints it.",
            )
        return self._standing(min(names))

    def lift(self, name: str) -> None:
        logs = (self.folder / folder / name for folder in (_LOGS, "logs"))
        for path in (self._pin(name), self.path(name), *logs):
            remove(path)

    def standings(self) -> list[Standing]:
        """Each freeze, and each other record that is not as it was written."""
        standings = map(self._standing, self._names())
        return [s for s in standings if not s.record or s.record.freeze]

    def _names(self) -> list[str]:
        return sorted(
            {p.stem for kind in ("json", "freeze") for p in self.folder.glob(f"*.{kind}")}
        )

    def _pin(self, name: str) -> Path:
        return self.folder / f"{name}.freeze"

    def _standing(self, name: str) -> Standing:
        if not self.path(name).is_file():
            return Standing(name, State.MISSING, "Its record is gone.")
        try:
            record = _RECORD.parse(data := read_limited(self.path(name)))
            pin = _PIN.read(self._pin(name)) if self._pin(name).is_file() else None
        except NewerFormat as error:
            cause = f"{self.path(name)} {error}."
            raise GreenproofError(Reason.WORKSPACE_INVALID, cause, "Upgrade greenproof.") from None
        except BadJson as error:
            return Standing(name, State.EDITED, f"It {error}.")
        if why := record.contradiction():
            return Standing(name, State.EDITED, f"It contradicts itself: {why}.")
        checksums = {record.checksum, (pin or record).checksum, checksum(_RECORD.keys(data))}
        if len(checksums) > 1 or record.id != name:
            return Standing(name, State.EDITED, "It is not as it was written.")
        if record.freeze and pin is None:
            return Standing(name, State.MISSING, f"Its pin, {self._pin(name).name}, is gone.")
        if record.freeze and record.freeze.has_expired:
            ended = f"It expired on {record.freeze.expires:%Y-%m-%d}."
            return Standing(name, State.EXPIRED, ended, record)
        return Standing(name, State.VALID, "", record)
