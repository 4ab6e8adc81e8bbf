"""greenproof-quarantine.json, which teams commit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from greenproof.rules.halts import UsageError
from greenproof.rules.quarantine import NAME, Quarantine, frozen_harnesses
from greenproof.store.files import BadJson, Format, committed_file
from greenproof.store.records import Records


@dataclass(frozen=True)
class _File:
    quarantine: tuple[Quarantine, ...]


_FORMAT = Format(_File)


def parse_quarantine(data: bytes) -> tuple[Quarantine, ...]:
    entries = _FORMAT.parse(data).quarantine if data.strip() else ()
    # Only a record can say that an entry comes from it.
    return tuple(replace(entry, record=None) for entry in entries)


def all_quarantines(workdir: Path) -> list[Quarantine]:
    """Those of the working tree, and the harness freezes of single tests."""

    try:
        entries = parse_quarantine(committed_file(workdir / NAME))
    except BadJson as error:
        raise UsageError(f"{NAME} {error}.", "Correct it, or restore it from git.") from None
    records = (standing.record for standing in Records(workdir).standings())
    return [*entries, *(entry for entry in frozen_harnesses(records) if entry.test)]


def write_quarantine(workdir: Path, entries: Sequence[Quarantine]) -> None:
    if not entries:
        return (workdir / NAME).unlink(missing_ok=True)
    listed = _File(tuple(sorted(entries, key=lambda entry: entry.test)))
    derived = {"quarantine": {"__all__": {"expired"}}}
    return _FORMAT.write(workdir / NAME, listed, exclude_defaults=True, exclude=derived)
