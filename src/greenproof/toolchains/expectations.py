"""The assertions of a test, and edits by which one expects something a little different."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from greenproof.toolchains.base import Expectation
from greenproof.toolchains.known import toolchain_of
from greenproof.toolchains.literals import Literal, literal_of, literals
from greenproof.toolchains.source import Source, lines_of, span_of

Edits = tuple[tuple[int, int, str], ...]
_WHOLES = re.compile(r"list|tuple|set|dictionary|array|object|pair|unary_\w+|parenthesized_\w+")
_NOTHING = ("none", "null", "undefined", "comment", "property_identifier")
_NAMED_AS_EXPECTED = re.compile(r"(?i)\w*(expect|want)\w*|exp")
_MAKES_AN_OBJECT = re.compile(r"(new )?(\w+\.)*[A-Z]\w*\([^()]*\)")
_TOLERANCE = re.compile(r"(?i)approx|\bANY\b|expect\.")


@dataclass(frozen=True)
class Assertion:
    path: str
    source: Source
    sides: Expectation
    # The function that it stands in.
    scope: SgNode

    @property
    def line(self) -> int:
        return min(lines_of(self.sides.actual)[0], lines_of(self.sides.expected)[0])

    def wrong_edits(self) -> Iterator[Edits]:
        """None where the test states a tolerance, or is about an object that has one."""
        actual, expected = (self._value(side).text() for side in self.sides[:2])
        is_about_equality = bool(_MAKES_AN_OBJECT.fullmatch(actual))
        if _TOLERANCE.search(f"{actual} {expected}"):
            return
        whole = self._value(self.sides.expected)
        if values := _literals_in(whole, self.source):
            is_text = all(isinstance(one.value, str) for one in values)
            if is_about_equality or not (self.sides.is_equality or is_text):
                return
            for step in (1, -1) if self.sides.is_equality and not (is_text or values[1:]) else (1,):
                yield tuple((*span_of(one.node), _other(one, step)) for one in values)
        # One run there tries each part of a value by itself.
        if self.sides.is_equality and len(values or ()) != 1 and expected not in ("None", "null"):
            (start, end), texts = span_of(whole), [side.text() for side in self.sides[:2]]
            inside = (one for one in literals(self.source, lines_of(whole)) if not one.is_trivial)
            stated: list[object] = [x.value for x in inside if start <= span_of(x.node)[0] < end]
            stated *= not is_about_equality
            toolchain = toolchain_of(self.path)
            if code := toolchain.is_fooled(texts[0], texts[1], stated, is_far=is_about_equality):
                yield self._replaced(code, "True")

    def made_false(self) -> Edits:
        return self._replaced("'a'", "'b'")

    def names_only_expected(self) -> list[str]:
        """The names of files on the expected side that stand nowhere else in the test."""
        value = self._value(self.sides.expected)
        text, given = value.text(), self._value(self.sides.actual)
        # The source may have been handed the same folder.
        if _variables(value) & _variables(given):
            return []
        names = re.findall(r"""["'`]([^"'`\n]*?(\w+)\.\w+)["'`]""", text)
        rest = self.scope.text().replace(text, "", 1).partition("\n")[2]
        return [name for name, stem in names if not re.search(rf"""["'`/]{stem}["'`.]""", rest)]

    def _replaced(self, actual: str, expected: str) -> Edits:
        return (*span_of(self.sides.actual), actual), (*span_of(self.sides.expected), expected)

    def _value(self, side: SgNode) -> SgNode:
        """What a variable was given, if only this assertion uses it."""
        uses = [n for n in self.scope.find_all(kind="identifier") if n.text() == side.text()]
        if side.kind() != "identifier" or len(uses) != 2:
            return side
        given = uses[0].ancestors()[0]
        is_plain = given.kind() in ("assignment", "variable_declarator")
        return (is_plain and (given.field("right") or given.field("value"))) or side


def assertions_from(path: str, source: Source, line: int) -> list[Assertion]:
    """Those of the first statement, at that line or after it in its function, that has any."""
    around = [node for node in source.function_nodes if line in lines_of(node)]
    if not around:
        return []
    found = [
        Assertion(path, source, _expected_last(sides, source), around[-1])
        for sides in toolchain_of(path).expectations(source)
        for last in [max(lines_of(side)[-1] for side in sides[:2])]
        if line <= last and last in lines_of(around[-1])
    ]
    return [each for each in found if each.line == found[0].line]


def _variables(node: SgNode) -> set[str]:
    names = node.find_all(kind="identifier")
    return {n.text() for n in names if n.ancestors()[0].kind() not in ("call", "call_expression")}


def _expected_last(sides: Expectation, source: Source) -> Expectation:
    def likeness(side: SgNode) -> tuple[bool, ...]:
        text = side.text()
        is_named = bool(_NAMED_AS_EXPECTED.fullmatch(text))
        return bool(_literals_in(side, source)), is_named, bool(_MAKES_AN_OBJECT.fullmatch(text))

    is_turned = sides.is_equality and likeness(sides.actual) > likeness(sides.expected)
    return Expectation(sides.expected, sides.actual) if is_turned else sides


def _literals_in(node: SgNode, source: Source) -> list[Literal] | None:
    """Without the keys of a mapping. None: it holds more than literals."""
    if node.kind() in _NOTHING:
        return []
    if _WHOLES.fullmatch(node.kind()):
        inner = [
            _literals_in(part, source) for part in node.named_children()[node.kind() == "pair" :]
        ]
        return None if None in inner else [one for part in inner for one in part or ()]
    one = literal_of(node, source)
    is_filled_in = any(
        part.kind().endswith(("interpolation", "substitution")) for part in node.children()
    )
    return [one] if one and not is_filled_in else None


def _other(one: Literal, step: int) -> str:
    text = one.node.text()
    if isinstance(one.value, bool):
        return {"True": "False", "False": "True", "true": "false", "false": "true"}[text]
    if not isinstance(one.value, str):
        return f"({abs(one.value) + step * max(1, abs(one.value) // 100)})"
    start = text.index(one.spelling, len(text) - len(text.lstrip("rbuRBU")) + 1)
    return text[:start] + other_text(one.spelling) + text[start + len(one.spelling) :]


def other_text(text: str) -> str:
    """With its last letter or digit changed, other than that of an escape."""
    found = list(re.finditer(r"(?<!\\)[a-zA-Z0-9]", text))
    if not found:
        return f"q{text}"
    at = found[-1].start()
    return text[:at] + chr(ord(text[at]) + (-1 if text[at] in "9zZ" else 1)) + text[at + 1 :]
