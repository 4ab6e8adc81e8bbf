"""A person's leave for one test to flake for a while, and its file."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, computed_field

from greenproof.judge.excuses.records import Records
from greenproof.model.decision import PATCH, Record
from greenproof.model.errors import UsageError
from greenproof.model.test_id import candidates
from greenproof.repo.stored import BadJson, Format, RunCount, committed_file

NAME = "greenproof-quarantine.json"


def _date(value: object) -> datetime:
    try:
        when = datetime.fromisoformat(str(value).strip().upper())
    except ValueError:
        raise ValueError("it needs a date like 2031-01-31") from None
    return when if when.tzinfo else when.replace(tzinfo=UTC)


Expiry = Annotated[
    datetime,
    BeforeValidator(_date),
    PlainSerializer(lambda when: when.isoformat(timespec="seconds"), return_type=str),
]


@dataclass(frozen=True, kw_only=True)
class Quarantine:
    """An entry of the file, or a harness freeze. The gate holds both to the same terms."""

    test: Annotated[str, AfterValidator(str.strip)]
    owner: str
    expires: Expiry
    reason: Annotated[str, BeforeValidator(lambda text: text or "")] = ""
    # How often it had failed when this was written. With no runs, the gate measures the base.
    failures: RunCount = 0
    runs: RunCount = 0
    # The id of a harness freeze.
    record: str | None = None

    def __post_init__(self) -> None:
        if self.failures > self.runs:
            raise ValueError("it has more failures than runs")

    @computed_field
    @property
    def expired(self) -> bool:
        return self.expires <= datetime.now(UTC)

    def is_within(self, others: Iterable["Quarantine"]) -> bool:
        """Whether it excuses nothing that they do not."""
        terms = (self.test, self.failures, self.runs)
        return any(
            terms == (o.test, o.failures, o.runs) and self.expires <= o.expires for o in others
        )


def covering(test: str, entries: Iterable[Quarantine], known: Collection[str]) -> Quarantine | None:
    """An entry that could mean several of the known tests covers none."""
    return next((entry for entry in entries if candidates(entry.test, known) == [test]), None)


def frozen_harnesses(records: Iterable[Record | None]) -> Iterator[Quarantine]:
    """A harness freeze is a quarantine, with the evidence attached."""
    for record in records:
        if record and record.freeze and record.freeze.scope == "harness":
            failures, runs = record.bundle.failures(PATCH)
            yield Quarantine(
                test=record.test or "",
                owner="the harness",
                expires=record.freeze.expires,
                failures=failures,
                runs=runs,
                record=record.id,
            )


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
