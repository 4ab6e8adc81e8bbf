"""The code of one test, before a change or after it."""

import os
import re
from functools import cache
from typing import NamedTuple

from greenproof.guards.files import GuardedFiles
from greenproof.rules.observation import without_parameters
from greenproof.sources.languages import GO, PYTHON, language_of
from greenproof.sources.source import MAX_BYTES, Source, lines_of


class Definition(NamedTuple):
    path: str
    source: Source
    # None: it is somewhere in the file, under a name that is made at run time.
    lines: range | None

    @property
    def text(self) -> str:
        lines = self.lines or range(1, len(self.source.lines) + 1)
        return "\n".join(self.source.lines[line - 1] for line in lines)


class Definitions:
    def __init__(self, files: GuardedFiles) -> None:
        self._files = files
        self.source = cache(self._source)
        self._find = cache(self._look_for)

    def of(self, test: str, *, old: bool = False) -> Definition | None:
        return self._find(without_parameters(test), old)

    def text_of(self, test: str) -> str:
        found = self.of(test)
        return found.text if found else ""

    def _source(self, path: str, old: bool) -> Source:
        data = self._files.read(path, old=old)
        return Source(data if len(data) <= MAX_BYTES else b"", language_of(path))

    def _look_for(self, test: str, old: bool) -> Definition | None:
        owner, _, name = test.partition("::")
        paths = [p for p in self._files.paths(old=old) if f"/{p}".endswith(f"/{owner}")]
        if not paths and name:
            # Go names a package, and a subtest after its function.
            name = name.partition("/")[0]
            holders = self._files.mentioning([f"func {name}("], old=old)
            paths = sorted(holders, key=lambda path: not owner.endswith(os.path.dirname(path)))
        found = [
            Definition(path, source, _lines_of(name, source))
            for path in sorted(paths[:5], key=len)
            for source in [self.source(path, old)]
        ]
        return next((one for one in found if one.lines), next(iter(found), None))


def _lines_of(name: str, source: Source) -> range | None:
    if source.language in (PYTHON, GO):
        own = name.replace("::", ".")
        lines = next((f.lines for f in source.outermost if f.name == own), None)
        decorated = source.find("decorated_definition")
        wholes = (lines_of(node) for node in decorated)
        return next(
            (
                w
                for w in wholes
                if lines
                and w[-1] == lines[-1]
                and lines[0] - w[0] < 200
                and source.function_at(w[0]) in ("", own)
            ),
            lines,
        )
    title = re.escape(name.rpartition(" > ")[2])
    calls = source.find("call_expression")
    named = (call for call in calls if re.match(rf"""[\w.]+\(\s*["'`]{title}["'`]""", call.text()))
    return next(map(lines_of, named), None)
