"""Edits after which some lines can no longer tell that a test runs them."""

import re
from collections.abc import Container, Iterator

from ast_grep_py import SgNode

from greenproof.toolchains.base import Removal, Toolchain
from greenproof.toolchains.source import Source, lines_of, span_of


def runner_traces(toolchain: Toolchain, source: Source, lines: Container[int]) -> list[Removal]:
    """No two overlap."""
    traces: list[Removal] = []
    for trace in sorted(_traces(toolchain, source, lines), key=lambda t: (t.edit[0], -t.edit[1])):
        if not traces or traces[-1].edit[1] <= trace.edit[0]:
            traces.append(trace)
    return traces


def _traces(toolchain: Toolchain, source: Source, lines: Container[int]) -> Iterator[Removal]:
    for kind, text, replacement in toolchain.runner_traces:
        for node in source.find(kind):
            line = lines_of(node)[0]
            if line in lines and re.fullmatch(text, node.text()) and not _is_bound(node):
                on_one_line = " ".join(replacement.split())
                yield Removal(line, (*span_of(node), on_one_line.replace("SAME", node.text())))


def _is_bound(node: SgNode) -> bool:
    """It is declared or assigned here, and not read."""
    parent = node.ancestors()[0]
    if parent.kind() == "expression_list":
        node, parent = parent, parent.ancestors()[0]
    targets = filter(None, map(parent.field, ("name", "left")))
    is_target = "binary" not in parent.kind() and span_of(node) in map(span_of, targets)
    return is_target or bool(re.search("import|parameter", parent.kind()))
