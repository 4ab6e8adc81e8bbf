"""What the one mutation mechanism needs to know of each language: the names of its nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ast_grep_py import SgNode

LINE_END = r"\n|\r(?!\n)"
_ARITHMETIC = {"+": "-", "-": "+", "*": "/", "/": "*", "%": "*"}
_ASSIGNING = {"+=": "-=", "-=": "+=", "*=": "/=", "/=": "*="}
_COMPARING = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
OPERATORS = _ARITHMETIC | _ASSIGNING | _COMPARING
C_OPERATORS = OPERATORS | {"&&": "||", "||": "&&", "++": "--", "--": "++"}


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
