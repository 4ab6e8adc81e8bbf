"""Reading Python source: which lines can run, and which catch any error at all."""

import re
from collections.abc import Container, Iterator
from itertools import takewhile
from typing import Any

from ast_grep_py import SgNode

from greenproof.toolchains.base import Removal
from greenproof.toolchains.pragmas import PYTHON_PRAGMA, without_added_pragmas
from greenproof.toolchains.source import Language, Source, lines_of, span_of

_EXCLUDED = "|".join(
    (
        rf"(?i:#\s*{PYTHON_PRAGMA})",
        r"^\s*if (typing\.|t\.)?TYPE_CHECKING:",
        r"^\s*((async )?def .*:\s*|\).*:\s*)?\.\.\.\s*(#|$)",
    )
)
_BROAD = re.compile(r"\b(Base)?Exception\b")
# A list of so many errors is as good as all of them.
_MANY = 3
_LOGGING = re.compile(r"^\s*((\w+\.)*_?(log\w*|warnings|traceback)\.\w+|print)\(.*$", re.M | re.I)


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


def broad_handlers(source: Source, lines: Container[int]) -> Iterator[Removal]:
    """Those that start on one of the lines."""
    for node in source.find("except_clause", "call", "return_statement"):
        if lines_of(node)[0] in lines and (found := _handler(node, source)):
            yield found


def _handler(node: SgNode, source: Source) -> Removal | None:
    if node.kind() == "return_statement":
        return _overriding_return(node, source)
    if node.kind() == "except_clause":
        return _except_clause(node, source)
    called, *_, given = node.named_children()
    is_broad = called.text().endswith("suppress") and _is_broad(given.text(), source)
    return Removal(lines_of(node)[0], (*span_of(given), "()")) if is_broad else None


def _overriding_return(node: SgNode, source: Source) -> Removal | None:
    """One in `finally` drops the error, and so does a true one in `__exit__`."""
    line, around = lines_of(node)[0], [outer.kind() for outer in node.ancestors()]
    if "finally_clause" in takewhile("function_definition".__ne__, around):
        return Removal(line, (*span_of(node), "pass"))
    always = node.text() == "return True" and around[1] == "function_definition"
    if always and source.function_at(line).endswith(".__exit__"):
        return Removal(line, (*span_of(node), "return False"))
    return None


def _except_clause(node: SgNode, source: Source) -> Removal | None:
    start, block = span_of(node)[0], node.named_children()[-1]
    colon = next(span_of(child)[0] for child in node.children() if child.kind() == ":")
    caught, _, name = source.text[start + len("except") : colon].partition(" as ")
    if not _is_broad(caught, source) or block.named_children()[-1].kind() == "raise_statement":
        return None
    functions = (a for a in node.ancestors() if a.kind() == "function_definition")
    given = " ".join(f.text().partition(":\n")[0] for f in functions)
    fallbacks = re.findall(r"\w*(?:default|fallback|on_error)\w*", given)
    used = set(re.findall(r"\w+", _LOGGING.sub("", block.text())))
    is_considered = not used.isdisjoint([name.strip(), *fallbacks])
    return Removal(lines_of(node)[0], (start, colon, "except ()"), is_considered)


def _is_broad(caught: str, source: Source) -> bool:
    if alias := re.search(rf"^{re.escape(caught.strip())} *= *(.+)", source.text, re.M):
        caught = alias[1]
    names = re.findall(r"[\w.]+", caught)
    return not names or len(names) >= _MANY or bool(_BROAD.search(caught))
