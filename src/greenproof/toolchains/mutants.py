"""Small changes to the lines of a file that keep its types and syntax."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from greenproof.toolchains.source import Function, Language, Source, lines_of, name_of, span_of

# Calls whose arguments are messages or hints, which no test need pin down.
_CHATTER = re.compile(
    r"(^|[._:])(_?log(ger|ging)?|slog|console|warnings|tracing)[.:]"
    r"|^(e?print(ln)?|warn|debug|info|trace|error|panic|unreachable|todo|(debug_)?assert\w*)$"
    r"|^(fmt\.(Print|Errorf)\w*|errors\.New|require|import|(typing\.)?(TypeVar|ParamSpec|NewType|cast))$"
    r"|(^|\.)(namedtuple|getLogger)$|^System\.(out|err)\."
    r"|(Error|Exception|Warning)$|\.expect$",
    re.IGNORECASE,
)
# Likewise __all__, a message put in a variable, and tests of where the code is running.
_BOOKKEEPING = re.compile(
    r"(__\w+__|\w*(msg|message))\s*(:[^=]+)?\+?=(?!=)|if (typing\.)?TYPE_CHECKING\b"
    r"|(__name__|sys\.version_info|sys\.platform)\b"
)
_NUMBER = re.compile(r"(\d+)((?:\.\d*)?(?:[iuf]\d+|[iu]size|[nLfd])?)")
_OPPOSITES = {"true": "false", "false": "true", "True": "False", "False": "True"}


@dataclass(frozen=True, kw_only=True)
class Mutant:
    line: int
    # Where it is, in characters.
    start: int
    end: int
    before: str
    after: str
    # The function that it is in; at the top level, the run of changed lines.
    scope: str
    # The same, in words that no edit elsewhere changes.
    owner: str
    keeps_types: bool = True

    @property
    def change(self) -> str:
        if not self.keeps_types:
            return "the whole body -> nothing"
        return " -> ".join(" ".join(text.split())[:60] for text in (self.before, self.after))


def mutants(source: Source, changed: Collection[int]) -> list[Mutant]:
    language = source.language
    if not language:
        return []

    def matters(node: SgNode) -> bool:
        touched = any(line in changed for line in lines_of(node))
        return touched and not source.is_prose_or_test(node) and not _is_exempt(node, language)

    found = []
    for node in source.walk(matters):
        for target, after in _replacements(node, language):
            line, place = lines_of(target)[0], target.range()
            if line in changed:
                found.append(
                    Mutant(
                        line=line,
                        start=place.start.index,
                        end=place.end.index,
                        before=target.text(),
                        after=after,
                        scope=_scope(target, language, changed),
                        owner=source.function_at(line) or source.code[line - 1].strip(),
                    )
                )
    return found


def emptied(source: Source, function: Function) -> Mutant | None:
    """The function with nothing left to do. None, if it only logs or raises as it is."""
    language, node = source.language, source.node_of(function)
    body = node.field("body")
    if not (language and body and deeds(source, function)):
        return None
    is_block = body.kind().endswith("block")
    steps = (
        [n for n in body.named_children() if not source.is_prose_or_test(n)] if is_block else [body]
    )
    start, end = span_of(steps[0])[0], span_of(steps[-1])[1]
    before = source.text[start:end]
    after = language.empty_body(node, before)
    if after.split() == before.split():
        return None
    if language.keeps_old_body:
        end, before = start, ""
    return Mutant(
        line=lines_of(steps[0])[0],
        start=start,
        end=end,
        before=before,
        after=after + "\n" * before.count("\n"),
        scope=_scope(body, language, ()),
        owner=function.name or source.code[function.lines[0] - 1].strip(),
        keeps_types=False,
    )


def deeds(source: Source, function: Function) -> list[tuple[int, str]]:
    """The words of its body, each with its depth, without layout, types, logs and messages."""
    language, body = source.language, source.node_of(function).field("body")
    found, pending = [], [(0, body)] if body else []
    while pending and language:
        depth, node = pending.pop()
        if source.is_prose_or_test(node) or _is_exempt(node, language):
            continue
        pending += [(depth + 1, child) for child in reversed(node.children())]
        if node.is_leaf() and node.text().strip() not in ("", *";,:{}", "pass", "..."):
            found.append((depth, node.text()))
    return found


def _is_exempt(node: SgNode, language: Language) -> bool:
    kind = node.kind()
    if kind in language.calls:
        # All that stands before its arguments.
        parts = (part.text() for part in node.children()[:-1] if part.kind() not in ("new", "!"))
        return bool(_CHATTER.search("".join(parts)))
    if kind in ("assignment", "augmented_assignment", "if_statement", "comparison_operator"):
        return bool(_BOOKKEEPING.match(node.text()))
    return kind in language.opaque


def _replacements(node: SgNode, language: Language) -> Iterator[tuple[SgNode, str]]:
    kind = node.kind()
    if kind in language.operations:
        # Arithmetic on text or lists would not keep its types.
        on_numbers = not any(
            re.search("string|list$", c.kind())
            for c in node.named_children()
            if c.kind() != "expression_list"
        )
        for child in node.children():
            swap = None if child.is_named() else language.swaps.get(child.kind())
            if swap and (on_numbers or child.kind()[0] not in "+*%"):
                yield child, swap
    elif kind in language.branches:
        condition = node.field("condition")
        # A comparison has a mutant of its own that does the same.
        if condition and not re.search(r"[=<>]|\b(is|in|let)\b", condition.text()):
            yield condition, language.negation.format(condition.text())
    elif not node.is_named():
        return
    elif kind in language.numbers and (number := _NUMBER.fullmatch(node.text())):
        yield node, f"{int(number[1][:30]) + 1}{number[2]}"
    elif kind in language.booleans and node.text() in _OPPOSITES:
        yield node, _OPPOSITES[node.text()]
    elif kind in language.text and node.text().strip():
        yield node, f"X{node.text()}"


def _scope(node: SgNode, language: Language, changed: Collection[int]) -> str:
    """A nested function counts with the one around it."""
    functions = [a for a in node.ancestors() if a.kind() in language.functions]
    if functions:
        outermost = functions[-1]
        return f"{name_of(outermost) or 'the function'} (line {lines_of(outermost)[0]})"
    line = lines_of(node)[0]
    while line - 1 in changed:
        line -= 1
    return f"the code from line {line}"
