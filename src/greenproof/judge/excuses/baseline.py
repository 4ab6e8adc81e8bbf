"""The faults that a check had when greenproof was adopted, and their file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from greenproof.model.findings import Dimension, Finding, Gate
from greenproof.repo.stored import Format, RunCount

NAME = "greenproof-baseline.json"
# An id of these names a test, and a new address of that test is a new fault.
BY_ADDRESS = (Dimension.NETWORK, Dimension.FIXED_PORT)


@dataclass(frozen=True, kw_only=True)
class Known:
    """An entry of the baseline."""

    id: str
    dimension: Dimension
    test: str | None
    detail: str = ""
    # The command that it was found in.
    check: str = ""
    addresses: tuple[str, ...] = ()
    # Of a flake with no known cause: how many runs must agree to show that it is gone.
    runs_to_mend: int = 0
    # And how often it failed, from which a worse one can be told.
    failures: RunCount = 0
    runs: RunCount = 0

    def __post_init__(self) -> None:
        if self.failures > self.runs:
            raise ValueError("it has more failures than runs")

    def is_about(self, finding: Finding) -> bool:
        # One call finds a flake's cause, and another only sees it flake.
        dimensions = {self.dimension, finding.dimension}
        return self.id == finding.id or (
            self.test is not None
            and self.test == finding.test
            and Dimension.UNKNOWN in dimensions
            and all(dimension.gate is Gate.DETERMINISM for dimension in dimensions)
        )

    def covers(self, finding: Finding) -> bool:
        return self.is_about(finding) and (
            finding.dimension not in BY_ADDRESS or set(finding.culprits) <= set(self.addresses)
        )

    def is_within(self, others: Iterable["Known"]) -> bool:
        """Whether it excuses nothing that they do not."""
        return any(
            replace(self, detail=other.detail, addresses=other.addresses) == other
            and set(self.addresses) <= set(other.addresses)
            for other in others
        )


@dataclass(frozen=True)
class _File:
    known: tuple[Known, ...]


_FORMAT = Format(_File)


def parse_baseline(data: bytes) -> tuple[Known, ...]:
    return _FORMAT.parse(data).known if data.strip() else ()


def write_baseline(workdir: Path, entries: Iterable[Known]) -> Path:
    _FORMAT.write(workdir / NAME, _File(tuple(entries)), exclude_defaults=True)
    return workdir / NAME
