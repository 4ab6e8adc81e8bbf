"""Which lines of a Python file can run, as coverage.py counts them."""

import re
from collections import Counter

from coverage.exceptions import NotPython
from coverage.parser import PythonParser

from greenproof.sources.source import Source

_PRAGMA = re.compile(r"#\s*pragma[:\s]?\s*no\s*cover", re.IGNORECASE)
_EXCLUDED = "|".join(
    (
        rf"(?i:{_PRAGMA.pattern})",
        r"^\s*if (typing\.|t\.)?TYPE_CHECKING:",
        r"^\s*((async )?def .*:\s*|\).*:\s*)?\.\.\.\s*(#|$)",
    )
)


def adds_pragma(new: Source, old: Source) -> bool:
    return len(_PRAGMA.findall(new.text)) > len(_PRAGMA.findall(old.text))


def statement_starts(new: Source, old: Source) -> dict[int, int] | None:
    """For each line of a statement that must run, the statement's first. None: it does not parse.

    A `pragma: no cover` exempts code only if the change did not add it.
    """
    lines = list(new.lines)
    if adds_pragma(new, old):
        spare = Counter(old.lines)
        for number, line in enumerate(lines):
            spare[line] -= 1
            if spare[line] < 0:
                lines[number] = _PRAGMA.sub("#", line)
    parser = PythonParser(text="\n".join(lines).removeprefix("\ufeff") + "\n", exclude=_EXCLUDED)
    try:
        parser.parse_source()
    except NotPython:
        return None
    firsts = {line: parser.first_line(line) for line in range(1, len(lines) + 1)}
    return {line: first for line, first in firsts.items() if first in parser.statements}
