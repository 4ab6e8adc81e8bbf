"""Which lines of a change the check runs, and which of its mutants it notices."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from greenproof.rules.serialising import described


@dataclass(frozen=True, kw_only=True)
class SourceLine:
    path: str
    line: int


@dataclass(frozen=True, kw_only=True)
class Uncovered(SourceLine):
    id: Annotated[str, described("The lines of one hunk share it.")] = ""


@dataclass(frozen=True, kw_only=True)
class Survivor(SourceLine):
    id: str = ""
    change: str


@dataclass(frozen=True, kw_only=True)
class CodeLine(SourceLine):
    text: str
    changed: bool


@dataclass(frozen=True, kw_only=True)
class Adequacy:
    base: str | None = None
    changed_lines: int
    uncovered: list[Uncovered]
    mutants: int
    killed: int
    timed_out: int
    invalid: int
    survivors: list[Survivor]
    excerpt: Annotated[list[CodeLine], described("The code around the lines above.")]

    @cached_property
    def uncovered_by_path(self) -> dict[str, set[int]]:
        lines: dict[str, set[int]] = {}
        for place in self.uncovered:
            lines.setdefault(place.path, set()).add(place.line)
        return lines

    def is_uncovered(self, place: SourceLine) -> bool:
        return place.line in self.uncovered_by_path.get(place.path, ())

    def survivors_at(self, place: SourceLine) -> list[str]:
        return [s.change for s in self.survivors if (s.path, s.line) == (place.path, place.line)]
