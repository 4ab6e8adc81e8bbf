"""The values that code spells out, and the branches and table entries that pick them out."""

import ast
import re
import warnings
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus

from ast_grep_py import SgNode

from greenproof.toolchains.source import Source, lines_of, span_of

# Where honest code has a boundary, a well-known port or a status.
LANDMARKS = {7, 10, 12, 24, 59, 60, 80, 100, 255, 256, 360, 365, 443, 1024, *HTTPStatus}
# A value inside one of these plays the part that the whole does.
_GROUPS = re.compile(
    r"(tuple|list|set|array|parenthesized_expression|unary_\w+|expression_list|composite_literal"
    r"|literal_(element|value)|computed_property_name|as_expression|(union|tuple|list|case|match|or)_pattern)"
)
_ROWS = ("tuple", "list", "array", "literal_value")
_ENTRIES = ("pair", "keyed_element")
_CASES = ("case_clause", "switch_case", "expression_case", "match_arm")
_SWITCH = re.compile(r"statement$|^match_expression")
_BRANCHES = (
    "if_statement",
    "elif_clause",
    "conditional_expression",
    "ternary_expression",
    "if_expression",
)
_ASSIGNMENTS = (
    *("assignment", "variable_declarator", "public_field_definition", "field_definition"),
    *("var_spec", "const_spec", "short_var_declaration", "const_item", "let_declaration"),
)
_EQUALITY = {"==", "===", "!=", "!==", "in", "not in", "is"}
_MATCHING = re.compile(
    r"(starts?with|ends?with|Has(Prefix|Suffix)|includes|has|Contains|Equal\w*|isclose|eq)$", re.I
)
_CONVERTING = re.compile(r"(\w+\.)?(frozenset|set|dict|tuple|Map|Set|freeze|Decimal|Fraction)$")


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
        return self.is_trivial or self.value in LANDMARKS

    @property
    def is_arbitrary(self) -> bool:
        """It looks like a sample of data, and not like a name or a rule's own constant."""
        if isinstance(self.value, str):
            return len(self.value) >= 8 and bool(re.search(r"\w\W* \W*\w|\d\d|\w@\w", self.value))
        return not self.is_landmark and len(self.spelling.lstrip("-")) >= 3

    @property
    def other(self) -> str:
        """Code for a value of the same type that no test holds: 7919 is an arbitrary number."""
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


@dataclass
class Case:
    line: int
    # The same for the entries of one table, and for the branches on one value.
    family: tuple[str, str]
    inputs: list[Literal] = field(default_factory=list)
    answers: list[Literal] = field(default_factory=list)


class Cases:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._literals = literals(source, range(len(source.lines) + 1))

    @cached_property
    def all(self) -> list[Case]:
        found: dict[tuple[int, int], Case] = {}
        for literal in (*self._literals, *self._bare_keys()):
            for scope, family in () if literal.is_trivial else self._roles(literal.node):
                if span_of(scope) not in found:
                    found[span_of(scope)] = Case(lines_of(scope)[0], family, [], self._in(scope))
                found[span_of(scope)].inputs.append(literal)
        for case in found.values():
            places = {span_of(literal.node) for literal in case.inputs}
            case.answers = [one for one in case.answers if span_of(one.node) not in places]
        return list(found.values())

    def _bare_keys(self) -> Iterator[Literal]:
        """JavaScript writes a key without quotes."""
        for pair in self._source.find("pair"):
            if (key := pair.field("key")) and key.kind() == "property_identifier":
                yield Literal(key.text(), key.text(), key)

    def _roles(
        self, node: SgNode, *, follows: bool = True
    ) -> Iterator[tuple[SgNode, tuple[str, str]]]:
        """The branches or the entry in which the value is matched against another."""
        row = None
        while (parent := node.parent()) and (_GROUPS.fullmatch(parent.kind()) or _converts(parent)):
            is_first = span_of(parent.named_children()[0]) == span_of(node)
            is_row = parent.kind() in _ROWS and len(parent.named_children()) == 2 and is_first
            holder = next((a for a in parent.ancestors() if a.kind() != "literal_element"), parent)
            row = parent if is_row and holder.kind() in _ROWS else row
            node = parent
        if not parent:
            return
        function, kind = self._source.function_at(lines_of(node)[0]), parent.kind()
        is_first = span_of(parent.named_children()[0]) == span_of(node)
        if subject := _subject(parent, node):
            yield self._branch_around(parent), (function, subject)
        elif kind in _CASES and is_first:
            switch = next(a for a in parent.ancestors() if _SWITCH.search(a.kind()))
            yield parent, (function, switch.named_children()[0].text().strip("()"))
        elif kind in _ENTRIES and is_first:
            if name := self._looked_up(parent.ancestors()[0]):
                yield parent, ("", name)
        elif row and (name := self._looked_up(node, rows=True)):
            yield row, ("", name)
        elif follows and kind in _ASSIGNMENTS and not is_first:
            for use in self._uses.get(parent.named_children()[0].text(), ()):
                yield from self._roles(use, follows=False)

    def _looked_up(self, table: SgNode, *, rows: bool = False) -> str | None:
        """The table's name, if a key that is no constant picks from it."""
        holder = next(
            a for a in table.ancestors() if not (_GROUPS.fullmatch(a.kind()) or _converts(a))
        )
        variable = r"""\s*(?!["'`\d])"""
        picking = rf"(\[{variable}|\.(get|has|find|setdefault)\({variable})"
        if holder.kind() not in _ASSIGNMENTS:
            after = self._source.text[span_of(table)[1] :]
            is_picked = re.match(rf"\)*{picking}", after) or (rows and holder.kind()[:4] == "for_")
            return (
                f"the table in {self._source.function_at(lines_of(table)[0])}"
                if is_picked
                else None
            )
        name = holder.named_children()[0].text().rpartition(".")[2]
        word = re.escape(name)
        walking = (
            rf"|\b(in|of|range) (\w+\.)?{word}\b|\({word}\)" if rows else rf"|\b{word}\.items\(\)"
        )
        return name if re.search(rf"\b{word}{picking}{walking}", self._source.text) else None

    def _branch_around(self, comparison: SgNode) -> SgNode:
        return next(
            (
                outer
                for outer in comparison.ancestors()
                if outer.kind() in (*_BRANCHES, *_ASSIGNMENTS) or outer.kind().endswith("statement")
            ),
            comparison,
        )

    def _in(self, scope: SgNode) -> list[Literal]:
        """What it may answer, also by the name of a constant."""
        start, end = span_of(scope)
        other = scope.field("alternative") if scope.kind().startswith("if_") else None
        if re.search(r"!=|\bnot in\b", scope.text().partition("\n")[0]):
            # The answer then comes after it.
            end = span_of(scope.ancestors()[0])[1]
        elif other:
            end = span_of(other)[0]
        named = re.findall(r"\w+", self._source.text[start:end])
        inside = (one for one, (place, _) in self._placed if start <= place < end)
        constants = (self._constants[name] for name in named if name in self._constants)
        # A comparison that is returned is its own answer.
        implied = [Literal(True, "yes", scope)] if scope.kind() == "return_statement" else []
        return [*inside, *constants, *implied]

    @cached_property
    def _placed(self) -> list[tuple[Literal, tuple[int, int]]]:
        return [(literal, span_of(literal.node)) for literal in self._literals]

    @cached_property
    def _constants(self) -> dict[str, Literal]:
        holders = (
            (next(a for a in one.node.ancestors() if a.kind() != "expression_list"), one)
            for one in self._literals
        )
        return {h.named_children()[0].text(): one for h, one in holders if h.kind() in _ASSIGNMENTS}

    @cached_property
    def _uses(self) -> dict[str, list[SgNode]]:
        uses: dict[str, list[SgNode]] = {}
        for node in self._source.find("identifier"):
            uses.setdefault(node.text(), []).append(node)
        return uses


def _converts(node: SgNode) -> bool:
    """As frozenset(...) and new Map(...) do, or the brackets of such a call."""
    call = node.ancestors()[0] if node.kind() in ("argument_list", "arguments") else node
    is_call = call.kind() in ("call", "call_expression", "new_expression")
    return is_call and bool(_CONVERTING.match(call.named_children()[0].text()))


def _subject(parent: SgNode, value: SgNode) -> str | None:
    """What `value` is matched against, if that is what `parent` does."""
    others = [child.text() for child in parent.named_children() if span_of(child) != span_of(value)]
    if parent.kind() in ("comparison_operator", "binary_expression"):
        is_equality = any(child.kind() in _EQUALITY for child in parent.children())
        return others[0] if is_equality and others else None
    if parent.kind() in ("argument_list", "arguments"):
        called = parent.ancestors()[0].named_children()[0].text()
        return called if _MATCHING.search(called) else None
    if parent.kind() == "member_expression" and _MATCHING.search(parent.text()):
        return parent.ancestors()[0].named_children()[-1].text().strip("()")
    return None


def constant_answers(source: Source, lines: set[int]) -> Iterator[tuple[str, Literal]]:
    """The functions that take arguments, and do nothing but return a literal."""
    for literal in literals(source, lines):
        kinds = source.language.functions if source.language else ()
        function = next((a for a in literal.node.ancestors() if a.kind() in kinds), None)
        body, given = (function and function.field(name) for name in ("body", "parameters"))
        if body and given and re.search(r"\b(?!self\b|cls\b)\w", given.text()):
            code = " ".join(source.code[line - 1] for line in lines_of(body))
            only = (
                rf"([^;]*[:{{]|[^;]*=>)?\s*(return\s+)?-?{re.escape(literal.node.text())}[\s;}}]*"
            )
            if re.fullmatch(only, code) and len(re.findall(r"\b(return|if)\b", code)) <= 1:
                yield source.function_at(lines_of(body)[0]), literal
