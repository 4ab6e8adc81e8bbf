"""One parsed file, and what must be known of its language to parse and mutate it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from ast_grep_py import SgNode, SgRoot

LINE_END = r"\n|\r(?!\n)"
_ARITHMETIC = {"+": "-", "-": "+", "*": "/", "/": "*", "%": "*"}
_ASSIGNING = {"+=": "-=", "-=": "+=", "*=": "/=", "/=": "*="}
_COMPARING = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
OPERATORS = _ARITHMETIC | _ASSIGNING | _COMPARING
C_OPERATORS = OPERATORS | {"&&": "||", "||": "&&", "++": "--", "--": "++"}
MAX_BYTES = 2 << 20
_COMMENTS = ("comment", "line_comment", "block_comment")
_NAMED_BY = {"variable_declarator": "name", "assignment_expression": "left"}
_ONLY_PUNCTUATION = re.compile(r"[\s(){}\[\],;]*")


@dataclass(frozen=True, kw_only=True)
class Marking:
    """How `markers.py` learns which statements run."""

    # A statement, on one line, that adds the line NAME to the file `$GREENPROOF_RUN/reached`.
    marker: str
    # Nodes whose named children are statements.
    blocks: tuple[str, ...]
    # What belongs to the statement after it, and may remove it, as an attribute can.
    leads: tuple[str, ...] = ()
    # Nodes with a branch that may have no braces, and its field.
    bare: dict[str, str] = field(default_factory=dict, hash=False)
    # Whether no marker may stand before a node, or anywhere in it.
    refuses: Callable[[SgNode], bool] = lambda _: False


@dataclass(frozen=True, kw_only=True)
class Language:
    # ast-grep's name for it.
    grammar: str
    functions: tuple[str, ...]
    # Nodes with an operator among their children, and what each operator becomes.
    operations: tuple[str, ...]
    swaps: dict[str, str] = field(hash=False)
    numbers: tuple[str, ...]
    booleans: tuple[str, ...]
    text: tuple[str, ...]
    # The same with their quotes.
    strings: tuple[str, ...]
    # Nodes with a `condition` field, and how to negate one.
    branches: tuple[str, ...]
    negation: str
    calls: tuple[str, ...]
    # Nothing inside these is mutated: they hold messages, types or imports.
    opaque: tuple[str, ...]
    # In the check's output: the mutant did not compile.
    rejected: str
    # Nodes that may be comments, docstrings or tests.
    prose: tuple[str, ...] = ("comment", "expression_statement")
    # What ends a line, and with it a comment.
    line_end: str = LINE_END
    # What a function does in place of its statements, given its node and their text.
    empty_body: Callable[[SgNode, str], str]
    # They stay after that, since a compiler may refuse an import that nothing uses.
    keeps_old_body: bool = False
    # Whether a node is, or marks, a test that lies among the code.
    is_test: Callable[[SgNode], bool] = lambda _: False
    marking: Marking | None = None


class Function(NamedTuple):
    name: str
    lines: range
    body: range
    # With its decorators, and without comments.
    code: tuple[str, ...]
    # Likewise: where it stands, in characters.
    span: tuple[int, int]


class Source:
    def __init__(self, data: bytes, language: Language | None) -> None:
        self.language = language
        # Bytes that are not UTF-8 come back unchanged in a mutant, and are "?" to the parser.
        self._exact = data.decode(errors="surrogateescape")
        text = self._exact.encode(errors="replace").decode()
        # One character for one, so that a place in the text is the same place in the file.
        self.text = re.sub(language.line_end if language else LINE_END, "\n", text)
        self.lines = [line.rstrip() for line in self.text.split("\n")]

    @cached_property
    def _root(self) -> SgNode:
        assert self.language
        return SgRoot(self.text, self.language.grammar).root()

    def walk(self, enter: Callable[[SgNode], bool]) -> Iterator[SgNode]:
        """The nodes that `enter` accepts, in order, without what is inside the others."""
        pending = [self._root] if self.language else []
        while pending:
            node = pending.pop()
            if enter(node):
                yield node
                pending += reversed(node.children())

    @cached_property
    def code(self) -> list[str]:
        """Each line without comments, docstrings and the tests that lie in the file."""
        pieces, position = [], 0
        # Searched for by the parser, as a walk in Python takes a second for a large file.
        suspects = self.find(*self.language.prose) if self.language else ()
        for node in filter(self.is_prose_or_test, suspects):
            if node.range().start.index < position:
                continue
            start, end = node.range().start.index, node.range().end.index
            pieces += [self.text[position:start], "\n" * self.text.count("\n", start, end)]
            position = end
        text = "".join([*pieces, self.text[position:]])
        return [line.rstrip() for line in text.removeprefix("\ufeff").split("\n")]

    def is_prose_or_test(self, node: SgNode) -> bool:
        if node.kind() == "expression_statement":
            kinds = [child.kind() for child in node.named_children()]
            return kinds in (["string"], ["concatenated_string"])
        return node.kind() in _COMMENTS or bool(self.language and self.language.is_test(node))

    def holds_code(self, line: int) -> bool:
        return not _ONLY_PUNCTUATION.fullmatch(self.code[line - 1])

    def find(self, *kinds: str) -> list[SgNode]:
        """A kind that the language lacks is simply not found."""
        known = [kind for kind in kinds if self.language and _has_kind(self.language.grammar, kind)]
        return self._root.find_all(any=[{"kind": kind} for kind in known]) if known else []

    @cached_property
    def function_nodes(self) -> list[SgNode]:
        return self.find(*self.language.functions) if self.language else []

    def function_lines(self) -> set[int]:
        return {line for node in self.function_nodes for line in lines_of(node)}

    def function_at(self, line: int) -> str:
        """The name of the outermost function there, after those of its classes. Else empty."""
        return next((f.name for f in self.outermost if line in f.lines), "")

    @cached_property
    def outermost(self) -> list[Function]:
        """The functions that are in no other."""
        found: list[Function] = []
        kinds = self.language.functions if self.language else ()
        for node in self.function_nodes:
            around = node.ancestors()
            if any(outer.kind() in kinds for outer in around):
                continue
            whole = around[0] if around[0].kind() == "decorated_definition" else node
            # A variable has given the function its name already.
            owners = around[around[0].kind() in _NAMED_BY :]
            name = ".".join(filter(None, map(name_of, (*reversed(owners), node))))
            code = tuple(filter(None, (self.code[line - 1] for line in lines_of(whole))))
            body = lines_of(node.field("body") or node)
            found.append(Function(name, lines_of(node), body, code, span_of(whole)))
        return found

    def node_of(self, function: Function) -> SgNode:
        return next(node for node in self.function_nodes if lines_of(node) == function.lines)

    def functions_unlike(self, old: "Source") -> list[Function]:
        before = {(function.name, function.code) for function in old.outermost}
        return [f for f in self.outermost if (f.name, f.code) not in before]

    def body_lines(self) -> set[int]:
        """Those that run when a function is called, and not when it is defined."""
        bodies = filter(None, (node.field("body") for node in self.function_nodes))
        return {line for body in bodies for line in lines_of(body)}

    def outside_bodies(self) -> list[str]:
        bodies = self.body_lines()
        return [text for line, text in enumerate(self.code, 1) if text and line not in bodies]

    def function_text(self, name: str) -> str | None:
        """All the functions of that name."""
        return "".join(node.text() for node in self.function_nodes if name_of(node) == name) or None

    def exactly(self, start: int, end: int) -> str:
        return self._exact[start:end]

    def blanked(self, spans: Iterable[tuple[int, int]]) -> bytes:
        return self.edited((a, b, re.sub(r"\S", " ", self._exact[a:b])) for a, b in spans)

    def edited(self, replacements: Iterable[tuple[int, int, str]]) -> bytes:
        text = self._exact
        for start, end, replacement in sorted(replacements, reverse=True):
            text = text[:start] + replacement + text[end:]
        return text.encode(errors="surrogateescape")


@cache
def _has_kind(grammar: str, kind: str) -> bool:
    try:
        SgRoot("", grammar).root().find(kind=kind)
    except RuntimeError:
        return False
    return True


def span_of(node: SgNode) -> tuple[int, int]:
    return node.range().start.index, node.range().end.index


def lines_of(node: SgNode) -> range:
    return range(node.range().start.line + 1, node.range().end.line + 2)


def name_of(node: SgNode) -> str | None:
    """A function's own name, or that of the variable which it is given to."""
    parent = node.parent()
    name = node.field("name")
    if not name and parent and parent.kind() in _NAMED_BY:
        name = parent.field(_NAMED_BY[parent.kind()])
    return (name.field("property") or name).text() if name else None
