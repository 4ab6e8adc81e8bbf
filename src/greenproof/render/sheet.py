"""A command's result in the one form that the HTML page, GitHub and JUnit are all made from."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from greenproof.rules.receipt import Entry
from greenproof.rules.report import Report

if TYPE_CHECKING:
    from greenproof.rules.record import Record

_MAX_SOURCE_BYTES = 2 << 20


class Row(NamedTuple):
    name: str
    status: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class Problem:
    is_error: bool = True
    kind: str
    test: str | None = None
    detail: str
    failure: str = ""
    cure: str = ""
    command: str | None = None
    # From the workdir, where it is about a file and not a test.
    path: str | None = None


@dataclass(kw_only=True)
class Sheet:
    command: str
    workdir: Path
    # The verdict: a label, its style in a terminal, and the rest of the sentence.
    headline: tuple[str, str, str]
    facts: Mapping[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()
    gates: Sequence[Row] = ()
    dimensions: Sequence[Row] = ()
    problems: Sequence[Problem] = ()
    # For its runs.
    report: Report | None = None
    records: Sequence["Record"] = ()
    adequacy: Mapping[str, Any] | None = None
    timeline: Sequence[Entry] = ()
    warnings: Sequence[str] = ()
    failed: bool = False

    @property
    def verdict(self) -> str:
        return f"{self.headline[0]}: {self.headline[2]}"

    def place(self, problem: Problem) -> tuple[str, int] | None:
        """The file from the workdir, and the line that failed or else that names the test."""
        if problem.path or not problem.test:
            return (problem.path, 1) if problem.path else None
        owner, _, name = problem.test.partition("::")
        name = re.split(r"::| > ", re.sub(r"\[.*", "", name, flags=re.S))[-1]
        if files := self._go_files(owner):
            name = f"func {name.partition('/')[0]}("
        for file in files or [self.workdir / owner]:
            text = _text(file)
            if text and (name in text or not files):
                said = re.search(rf"(?<![\w.-]){re.escape(file.name)}:(\d+)", problem.failure)
                named = text[: max(0, text.find(name))].count("\n") + 1
                return os.path.relpath(file, self.workdir), int(said[1]) if said else named
        return None

    def _go_files(self, package: str) -> list[Path]:
        module = re.search(r"^module (\S+)", _text(self.workdir / "go.mod"), re.M)
        if not (module and f"{package}/".startswith(f"{module[1]}/")):
            return []
        return sorted(Path(f"{self.workdir}{package.removeprefix(module[1])}").glob("*_test.go"))


def _text(path: Path) -> str:
    # A test's id need not be a path at all.
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size < _MAX_SOURCE_BYTES:
            return path.read_text(errors="replace")
    return ""
