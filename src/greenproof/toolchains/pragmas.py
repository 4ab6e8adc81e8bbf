"""Comments that keep code out of coverage. One that the change adds exempts nothing."""

import re
from collections import Counter
from difflib import SequenceMatcher

from greenproof.toolchains.source import Source

PYTHON_PRAGMA = r"pragma[:\s]?\s*no\s*cover"
_PRAGMA = re.compile(
    "|".join(
        (
            PYTHON_PRAGMA,
            r"\b(istanbul|[cv]8)\s+ignore\b",
            r"\bnode:coverage\s+(ignore|disable|enable)\b",
            r"\b(LCOV|GCOVR?|GRCOV)_EXCL_\w+",
            r"\bcoverage[-:]ignore|\bcoveralls-ignore|@codeCoverageIgnore",
            r":nocov:|\bsimplecov:disable|\$COVERAGE-(OFF|ON)\$",
            r"#!?\[(coverage\(off\)|cfg_attr\(\w+, *coverage\(off\)\))\]",
            r"#!?\[cfg\(not\(tarpaulin_include\)\)\]",
        )
    ),
    re.IGNORECASE,
)
_STANDS_ALONE = re.compile(r"\s*(#|//|/?\*|--)")


def without_added_pragmas(new: Source, old: Source) -> bytes | None:
    """The file with spaces for the pragmas that the change adds. None if it adds none."""
    added = _lines_of_added(new, old)
    if not added:
        return None
    return new.blanked(
        found.span()
        for found in _PRAGMA.finditer(new.text)
        if new.text.count("\n", 0, found.start()) in added
    )


def _lines_of_added(new: Source, old: Source) -> set[int]:
    """Counted from 0. A pragma that moves with its code, or stays on an edited line, is old."""
    before, after = _with_subjects(old), _with_subjects(new)
    gained = set(filter(_PRAGMA.search, Counter(after) - Counter(before)))
    if not gained:
        return set()
    added: set[int] = set()
    for _, old_start, old_end, start, end in SequenceMatcher(None, before, after).get_opcodes():
        if _count(new.lines[start:end]) > _count(old.lines[old_start:old_end]):
            added.update(line for line in range(start, end) if after[line] in gained)
    return added


def _with_subjects(source: Source) -> list[str]:
    """Each line. A pragma on a line of its own comes with the next, which it is about."""
    lines = [line.strip() for line in source.lines]
    return [
        f"{line} {following}" if _STANDS_ALONE.match(line) and _PRAGMA.search(line) else line
        for line, following in zip(lines, [*lines[1:], ""], strict=True)
    ]


def _count(lines: list[str]) -> int:
    return len(_PRAGMA.findall("\n".join(lines)))
