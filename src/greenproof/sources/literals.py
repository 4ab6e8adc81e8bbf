"""The numbers and texts that code spells out."""

import ast
import re
import warnings
from collections.abc import Container
from dataclasses import dataclass, field
from http import HTTPStatus

from ast_grep_py import SgNode

from greenproof.sources.source import Source, lines_of

# Where honest code has a boundary, a well-known port or a status.
_LANDMARKS = {7, 10, 12, 24, 59, 60, 80, 100, 255, 256, 360, 365, 443, 1024, *HTTPStatus}


@dataclass(frozen=True)
class Literal:
    value: str | int | float | bool
    # As it is written, without quotes.
    spelling: str = field(compare=False)
    node: SgNode = field(compare=False)

    @property
    def shown(self) -> str:
        return self.spelling if isinstance(self.value, bool) else self.node.text()[:40]

    @property
    def is_number(self) -> bool:
        return not isinstance(self.value, str | bool)

    @property
    def is_trivial(self) -> bool:
        """Any code and any test may hold it by chance."""
        return not self.value.strip() if isinstance(self.value, str) else abs(self.value) <= 2

    @property
    def is_landmark(self) -> bool:
        return self.is_trivial or self.value in _LANDMARKS

    @property
    def is_arbitrary(self) -> bool:
        """It looks like a sample of data, and not like a name or a rule's own constant."""
        if isinstance(self.value, str):
            return len(self.value) >= 8 and bool(re.search(r"\w\W* \W*\w|\d\d|\w@\w", self.value))
        return not self.is_landmark and len(self.spelling.lstrip("-")) >= 3

    @property
    def other(self) -> str:
        """Code for a value of the same type that no test holds."""
        text = self.node.text()
        if not isinstance(self.value, str):
            return str(int(abs(self.value)) + 7919)
        return re.sub(r"""^(\w*("{3}|'{3}|.))""", r"\1q7919", text, count=1)

    def is_in(self, text: str) -> bool:
        """Whether code or a table of data holds the same."""
        if isinstance(self.value, bool):
            return True
        word = re.escape(self.spelling)
        if self.is_number:
            return bool(re.search(rf"(?<![\w.]){word}(\.0*)?(?!\w|\.\d)", text))
        return bool(re.search(rf"""(^|["'`,;|\t]){word}($|["'`,;|\t])""", text, re.M))


def literals(source: Source, lines: Container[int]) -> list[Literal]:
    """Those that start on one of the lines."""
    language = source.language
    if not language:
        return []
    nodes = source.find(*language.numbers, *language.booleans, *language.strings)
    found = (literal_of(node, source) for node in nodes if lines_of(node)[0] in lines)
    return list(filter(None, found))


def literal_of(node: SgNode, source: Source) -> Literal | None:
    language, text, parent = source.language, node.text(), node.parent()
    assert language
    if not (parent and node.is_named()) or source.is_prose_or_test(parent):
        return None
    if node.kind() in language.booleans:
        return Literal(text.lower() == "true", text, node)
    if node.kind() in language.strings:
        inner = re.sub(r"""^\w*("{3}|'{3}|.)(.*)\1$""", r"\2", text, flags=re.S)
        value = _evaluated(text)
        return Literal(value if isinstance(value, str) else inner, inner, node)
    text = f"-{text}" if parent.text() == f"-{text}" else text
    number = _evaluated(text)
    return Literal(number, text.replace("_", ""), node) if isinstance(number, int | float) else None


def _evaluated(text: str) -> object:
    """Most literals of the other languages are Python's too."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return None
