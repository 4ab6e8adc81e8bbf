"""The changed lines of code, file by file."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from greenproof.repo.bases import Base
from greenproof.repo.changes import added_lines, changed_files, read_blob, unreadable_submodules
from greenproof.repo.snapshot import Snapshot
from greenproof.toolchains.base import Toolchain
from greenproof.toolchains.known import GENERATED, is_code, is_exempt, language_of, toolchain_of
from greenproof.toolchains.markers import Markers
from greenproof.toolchains.others import comment_start
from greenproof.toolchains.source import MAX_BYTES, Source

_GENERATED_MARK = re.compile(
    r"^\W*(@generated|(this (file|code) (is|was) )?(code |auto-?|automatically )?"
    r"generated (by|from|with|file)|.*do not edit)",
    re.IGNORECASE | re.MULTILINE,
)
_IMPORT = re.compile(r"import [\w.]+")


@dataclass(frozen=True, kw_only=True)
class ChangedSource:
    path: str
    new: Source
    old: Source
    lines: set[int]

    @property
    def toolchain(self) -> Toolchain:
        return toolchain_of(self.path)

    @cached_property
    def statements(self) -> dict[int, int] | None:
        return self.toolchain.statement_starts(self.new, self.old)

    @cached_property
    def markers(self) -> Markers | None:
        marking = self.new.language and self.new.language.marking
        return Markers(self.path, self.new, marking, self.lines) if marking else None

    @property
    def keeps_its_code(self) -> bool:
        """Only its comments, or the tests in it, have changed."""
        return [*filter(None, self.old.code)] == [*filter(None, self.new.code)]

    @property
    def sets_other_values(self) -> bool:
        """Whether anything differs outside its functions, but for imports of whole modules."""

        def outside(source: Source) -> list[str]:
            rest = Source(source.blanked(f.span for f in source.outermost), None).lines
            pairs = zip(rest, source.code, strict=True)
            return [code for left, code in pairs if left and code and not _IMPORT.fullmatch(code)]

        return outside(self.old) != outside(self.new)

    @cached_property
    def new_code(self) -> str:
        return "\n".join(self.new.code[line - 1] for line in sorted(self.lines))

    @cached_property
    def is_generated(self) -> bool:
        """Or a migration. A mark counts only if the change did not add it to an old file."""
        marked = (self.old if self.old.text else self.new).text[:2000]
        return bool(GENERATED.search(self.path) or _GENERATED_MARK.search(marked))

    @cached_property
    def edited(self) -> dict[str, set[int]]:
        """The lines of the body of each function that is new or differs, if only by a deletion."""
        bodies: dict[str, set[int]] = {}
        for function in self.new.functions_unlike(self.old):
            name = function.name + "'" * sum(n.rstrip("'") == function.name for n in bodies)
            bodies[name] = set(function.body)
        return bodies


@dataclass(frozen=True)
class ChangedCode:
    """Code in the workdir, other than tests."""

    touched: list[ChangedSource]
    # What could not be read, and the changed files that are no code that we know.
    gaps: list[str]
    others: list[str]

    @property
    def files(self) -> list[ChangedSource]:
        """Those with a line that is new."""
        return [source for source in self.touched if source.lines]


def read_changed_code(snapshot: Snapshot, base: Base, scratch: Path) -> ChangedCode:
    subfolder = snapshot.workdir.relative_to(snapshot.root)
    changes, others = [], []
    unread = unreadable_submodules(snapshot, base.tree)
    unread = [path for path in unread if (snapshot.root / path).exists()]
    gaps = [f"the submodule {path} lacks the commit that it was at" for path in unread]
    for file in changed_files(snapshot, base):
        from_workdir = os.path.relpath(file.path, subfolder)
        if any(file.path.startswith(f"{path}/") for path in unread):
            continue
        if from_workdir.startswith("../") or (
            is_exempt(from_workdir) and not is_code(from_workdir)
        ):
            continue
        if not is_code(from_workdir) and not _is_script(snapshot.root / file.path):
            others.append(from_workdir)
            continue
        versions = [read_blob(snapshot, blob) for blob in (file.new, file.old)]
        if max(map(len, versions)) > MAX_BYTES:
            gaps.append(f"{file.path} is larger than {MAX_BYTES >> 20} MiB")
            continue
        new, old = (Source(data, language_of(file.path)) for data in versions)
        added = added_lines(old.code if file.old else [], new.code, scratch)
        lines = set(filter(new.holds_code, added))
        if comment := comment_start(file.path):
            lines = {n for n in lines if not comment.match(new.code[n - 1])}
        source = ChangedSource(path=file.path, new=new, old=old, lines=lines)
        if source.statements is not None:
            lines.intersection_update(source.statements)
        changes.append(source)
    return ChangedCode(changes, gaps, others)


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"#!"
