"""Coverage for a compiled language, with no tool: in a copy, each statement notes that it ran."""

from collections.abc import Collection, Iterator
from hashlib import sha256
from itertools import pairwise

from ast_grep_py import SgNode

from greenproof.toolchains.source import Marking, Source, lines_of, span_of


class Markers:
    """Those of the functions that hold one of the lines. No line moves."""

    def __init__(self, path: str, source: Source, marking: Marking, lines: Collection[int]) -> None:
        self._source, self._marking = source, marking
        self._edits: list[tuple[int, int, str]] = []
        # A line has run if one of these statements has.
        self._by_line: dict[int, set[str]] = {}
        for function in source.outermost:
            if not any(line in lines for line in function.lines):
                continue
            starts = set[int]()
            for statement, is_bare in self._statements(source.node_of(function)):
                start, end = span_of(statement)
                name = sha256(ascii((path, start)).encode()).hexdigest()[:12]
                marker = marking.marker.replace("NAME", name)
                self._edits.append((start, start, "{ " * is_bare + marker))
                self._edits += [(end, end, " }")] * is_bare
                first, *rest = lines_of(statement)
                # The first statement stands for the function's head, too.
                rest += () if starts else range(function.lines[0], first)
                self._by_line[first] = {name, *(self._by_line[first] if first in starts else ())}
                self._by_line |= {line: {name} for line in rest if line not in starts}
                starts.add(first)

    @property
    def text(self) -> bytes | None:
        return self._source.edited(self._edits) if self._edits else None

    def lines(self, reached: Collection[str]) -> dict[int, bool]:
        """Whether each line that has a marker ran."""
        return {line: not names.isdisjoint(reached) for line, names in self._by_line.items()}

    def _statements(self, function: SgNode) -> Iterator[tuple[SgNode, bool]]:
        """Outer ones first, each with whether a marker before it needs braces around both."""
        marking, pending = self._marking, [(function, False)]
        while pending:
            node, is_statement = pending.pop()
            if marking.refuses(node):
                continue
            if is_statement:
                yield node, False
            kind = node.kind()
            value = node.field(marking.bare[kind]) if kind in marking.bare else None
            if value and value.kind() not in marking.blocks:
                yield value, True
            parts = [part for part in node.named_children() if not part.kind().endswith("comment")]
            pending += [
                (
                    part,
                    kind in marking.blocks and self._stands_alone(part, last),
                )
                for last, part in pairwise([node, *parts])
            ][::-1]

    def _stands_alone(self, node: SgNode, last: SgNode) -> bool:
        return {node.kind(), last.kind()}.isdisjoint(self._marking.leads)
