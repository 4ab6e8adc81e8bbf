"""The names that code defines, and following their change through other code."""

import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher

from greenproof.toolchains.source import Source, lines_of, span_of

_TOKEN = re.compile(r"\w+|\S")
# Lines on which a name in quotes is code, and not a value that a test expects.
_NAMES_IN_QUOTES = re.compile(r"\b(patch|[gs]etattr|hasattr|spyOn|mock|require|import|from)\b")
_IMPORT_PATH = re.compile(r'\s*"[\w./-]+/[\w.-]+"\s*')
_IDENTIFIERS = ("identifier", "field_identifier", "property_identifier", "type_identifier")
_DEFINING = re.compile(
    r"definition|declarat|_(spec|item)$|enum_variant$|parameter|^(assignment|pair)$|signature"
)


def defined_names(source: Source) -> set[str]:
    """Of functions, classes, variables, parameters, fields and exports."""
    return {name for _, name in definitions(source)}


def definitions(source: Source) -> set[tuple[int, str]]:
    """The same, each after its line."""
    names = set()
    for node in source.find(*_IDENTIFIERS):
        name, parent = node, node.ancestors()[0]
        if (
            parent.kind() in ("attribute", "member_expression", "expression_list")
            and not node.next()
        ):
            name, parent = parent, parent.ancestors()[0]
        targets = (parent.field(part) for part in ("name", "left", "key", "pattern", "property"))
        is_target = span_of(name) in map(span_of, filter(None, targets))
        is_listed = parent.kind().endswith(("parameters", "typed_parameter"))
        if is_listed or (is_target and _DEFINING.search(parent.kind().removesuffix("_expression"))):
            names.add((lines_of(node)[0], node.text()))
    return names


def renamed(
    old: Source, new: Source, gone: Collection[str], fresh: Collection[str]
) -> tuple[bytes, dict[str, str]]:
    """`old`, with each name that is gone replaced by the fresh one that `new` has for it."""
    before, after = (list(_TOKEN.finditer(source.text)) for source in (old, new))
    pairs: dict[str, str] = {}
    for was, now in _replaced(old.text, new.text):
        if was in gone and now in fresh:
            pairs.setdefault(was, now)
    kept = {token[0] for token in after} & pairs.keys()
    quoted = [span_of(node) for node in old.find(*old.language.strings)] if old.language else []

    def follows(token: re.Match[str]) -> bool:
        start = old.text.rfind("\n", 0, token.start()) + 1
        line = old.text[start:].partition("\n")[0]
        if token[0] in kept and line in new.text.split("\n"):
            return False
        is_text = any(first <= token.start() < last for first, last in quoted)
        return not is_text or bool(_NAMES_IN_QUOTES.search(line) or _IMPORT_PATH.fullmatch(line))

    edits = [(*t.span(), pairs[t[0]]) for t in before if t[0] in pairs and follows(t)]
    return old.edited(edits), pairs


def _replaced(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Each token that another has taken the place of."""
    before, after = old.split("\n"), new.split("\n")
    for how, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        if how == "replace":
            was, now = (_TOKEN.findall("\n".join(part)) for part in (before[a:b], after[c:d]))
            for kind, i, j, k, m in SequenceMatcher(None, was, now).get_opcodes():
                if kind == "replace" and j - i == m - k:
                    yield from zip(was[i:j], now[k:m], strict=True)
