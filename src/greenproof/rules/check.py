"""The check: the command whose exit code is to be believed."""

from dataclasses import dataclass
from enum import StrEnum


class Part(StrEnum):
    """The parts of a run that a fingerprint can hold."""

    EXIT_CODE = "exit_code"
    TESTS = "test_outcomes"
    STDOUT = "stdout_normalized"
    STDERR = "stderr_normalized"


DEFAULT_PARTS = frozenset({Part.EXIT_CODE, Part.TESTS})


@dataclass(frozen=True, kw_only=True)
class Check:
    command: str
    setup: str | None = None
    reset: str | None = None
    junit: str | None = None
    coverage_file: str | None = None
    timeout: float | None = None
    fingerprint: frozenset[Part] = DEFAULT_PARTS

    @property
    def reports(self) -> list[str]:
        """The paths that it writes for us to read."""
        return [path for path in (self.junit, self.coverage_file) if path]

    @property
    def compares_output(self) -> bool:
        return bool(self.fingerprint & {Part.STDOUT, Part.STDERR})


@dataclass(frozen=True, kw_only=True)
class Fixtures:
    """The files that a property starts from, and how they are digested."""

    folder: str = "fixtures"
    excluded: tuple[str, ...] = ()
    modes: bool = False
