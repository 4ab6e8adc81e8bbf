"""Which lines of a Python file can run, as coverage.py counts them."""

import re
from typing import Any

from greenproof.sources.languages import Language
from greenproof.sources.pragmas import PYTHON_PRAGMA, without_added_pragmas
from greenproof.sources.source import Source, span_of

_EXCLUDED = "|".join(
    (
        rf"(?i:#\s*{PYTHON_PRAGMA})",
        r"^\s*if (typing\.|t\.)?TYPE_CHECKING:",
        r"^\s*((async )?def .*:\s*|\).*:\s*)?\.\.\.\s*(#|$)",
    )
)


def statement_starts(new: Source, old: Source) -> dict[int, int] | None:
    """For each line of a statement that must run, the statement's first. None: it does not parse.

    A `pragma: no cover` exempts code only if the change did not add it.
    """
    plain = without_added_pragmas(new, old)
    lines = (Source(plain, new.language) if plain else new).lines
    text = "\n".join(lines).removeprefix("\ufeff") + "\n"
    if not (parser := _parsed(text) or _parsed(_in_older_syntax(text, new.language))):
        return None
    firsts = {line: parser.first_line(line) for line in range(1, len(lines) + 1)}
    return {line: first for line, first in firsts.items() if first in parser.statements}


def _parsed(text: str) -> Any:
    # Slow to import, and an answer from stored evidence is spared it.
    from coverage.exceptions import NotPython
    from coverage.parser import PythonParser

    parser = PythonParser(text=text, exclude=_EXCLUDED)
    try:
        parser.parse_source()
    except NotPython:
        return None
    return parser


def _in_older_syntax(text: str, language: Language | None) -> str:
    """The project's Python may be newer than ours. Every statement keeps its lines."""
    source, edits = Source(text.encode(), language), list[tuple[int, int, str]]()
    for node in source.find("type_alias_statement", "type_parameter", "string", "except_clause"):
        (start, end), kind = span_of(node), node.kind()
        if edits and start < edits[-1][1]:
            continue
        breaks = "\n" * node.text().count("\n")
        if kind == "type_alias_statement":
            edits.append((start, end, f"({breaks}int)"))
        elif kind == "type_parameter" and node.ancestors()[0].kind().endswith("definition"):
            edits.append((start, end, breaks.replace("\n", "\\\n")))
        elif kind == "string" and re.match(r"r?[ft]", node.text(), re.IGNORECASE):
            edits.append((start, end, f'f"""{breaks}"""'))
        elif kind == "except_clause" and (
            bare := re.match(r"except\*? ([\w.]+,[\w., ]+):", node.text())
        ):
            edits.append((start + bare.start(1), start + bare.end(1), "Exception"))
    return source.edited(edits).decode()
