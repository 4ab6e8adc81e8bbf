"""What the `balanced` policy blocks, of the changed code that no test runs or notices."""

import re
from collections.abc import Sequence

from greenproof.adequacy.delta import Covered
from greenproof.measure.changed_code import ChangedSource
from greenproof.sources.mutants import deeds
from greenproof.sources.names import definitions
from greenproof.sources.source import Function, Source

# A test of these would say nothing: a placeholder, an abstract method, a text for debugging.
_SAYS_NOTHING = re.compile(
    r"\s*(pass|\.\.\.|return( None| NotImplemented)?|(raise|throw) .*|[{}]*)"
)
_FOR_DEBUGGING = ("__repr__", "__str__", "String", "toString")


def never_run(covered: Covered) -> list[Function]:
    """The functions with a changed body, of which no line runs."""
    return [
        function
        for function in _worth_a_test(covered)
        for body in [_body(covered, function)]
        if body & covered.uncovered and body.isdisjoint(covered.ran)
    ]


def changed_and_run(covered: Covered) -> list[Function]:
    """The changed functions that run, or may."""
    return [
        function
        for function in _worth_a_test(covered)
        for body in [_body(covered, function) or set(function.body)]
        for changed in [covered.source.lines.intersection(function.lines)]
        if changed
        and (not body.isdisjoint(covered.ran) or not (covered.ran or changed & covered.uncovered))
    ]


def does_the_same(source: ChangedSource, line: int, change: Sequence[ChangedSource]) -> bool:
    """Whether the function there differs only in layout, types, messages and new names."""
    versions = [(_names(each.old), _names(each.new)) for each in change]
    gone = {name for old, new in versions for _, name in old - new}
    come = {name for old, new in versions for _, name in new - old}
    new = next(function for function in source.new.outermost if line in function.lines)
    now = deeds(source.new, new)
    return any(
        len(before) == len(now)
        and all(
            a == b or (a[0] == b[0] and a[1] in gone and b[1] in come)
            for a, b in zip(before, now, strict=True)
        )
        for old in source.old.outermost
        if old.name == new.name or gone.intersection(old.name.split("."))
        for before in [deeds(source.old, old)]
    )


def _names(source: Source) -> set[tuple[str, str]]:
    return {(source.function_at(line), name) for line, name in definitions(source)}


def _worth_a_test(covered: Covered) -> list[Function]:
    source = covered.source
    return [
        function
        for function in (() if source.is_generated else source.new.outermost)
        for lines in [_starts(covered, _body(covered, function) or set(function.body))]
        if function.name.rpartition(".")[2] not in _FOR_DEBUGGING
        and not all(_SAYS_NOTHING.fullmatch(source.new.code[line - 1]) for line in lines)
    ]


def _body(covered: Covered, function: Function) -> set[int]:
    """Without the line that defines it, which runs at import."""
    return set(function.body) - {function.lines[0]}


def _starts(covered: Covered, body: set[int]) -> set[int]:
    statements = covered.source.statements
    return body & set(statements.values()) if statements else body
