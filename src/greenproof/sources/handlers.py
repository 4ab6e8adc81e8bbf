"""Python code that catches any error at all."""

import re
from collections.abc import Container, Iterator
from itertools import takewhile

from ast_grep_py import SgNode

from greenproof.frameworks.base import Removal
from greenproof.sources.source import Source, lines_of, span_of

_BROAD = re.compile(r"\b(Base)?Exception\b")
# A list of so many errors is as good as all of them.
_MANY = 3
_LOGGING = re.compile(r"^\s*((\w+\.)*_?(log\w*|warnings|traceback)\.\w+|print)\(.*$", re.M | re.I)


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
