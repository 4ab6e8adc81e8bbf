"""The code of one test, before a change or after it."""

import os
from functools import cache
from typing import NamedTuple

from greenproof.guards.files import GuardedFiles
from greenproof.model.test_id import TestId
from greenproof.toolchains.known import TOOLCHAINS, language_of, toolchain_of
from greenproof.toolchains.source import MAX_BYTES, Source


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
        return self._find(TestId(test).without_parameters, old)

    def text_of(self, test: str) -> str:
        found = self.of(test)
        return found.text if found else ""

    def _source(self, path: str, old: bool) -> Source:
        data = self._files.read(path, old=old)
        return Source(data if len(data) <= MAX_BYTES else b"", language_of(path))

    def _look_for(self, text: str, old: bool) -> Definition | None:
        test = TestId(text)
        paths = list(filter(test.is_in, self._files.paths(old=old)))
        if not paths and test.name:
            words = filter(None, (toolchain.declaration(test) for toolchain in TOOLCHAINS))
            holders = self._files.mentioning(list(words), old=old)
            paths = sorted(holders, key=lambda path: not test.file.endswith(os.path.dirname(path)))
        found = [
            Definition(path, source, toolchain_of(path).lines_of_test(test, source))
            for path in sorted(paths[:5], key=len)
            for source in [self.source(path, old)]
        ]
        return next((one for one in found if one.lines), next(iter(found), None))
