"""Which changed functions are worth a test, and which small wrong versions of them to try."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from greenproof.measure.changed_code import ChangedSource
from greenproof.proof.coverage import Covered
from greenproof.proof.kills import Fate
from greenproof.toolchains.mutants import Mutant, deeds, emptied, mutants
from greenproof.toolchains.names import definitions
from greenproof.toolchains.source import Function, Source

MUTANTS_A_SCOPE = 12
_VERSION = re.compile(r"v?\d+(\.\d+){1,3}([-.+]?[a-z]+\.?\d*)?")

Scope = tuple[str, str]
# A test of these would say nothing: a placeholder, an abstract method, a text for debugging.
_SAYS_NOTHING = re.compile(
    r"\s*(pass|\.\.\.|return( None| NotImplemented)?|(raise|throw) .*|[{}]*)"
)
_FOR_DEBUGGING = ("__repr__", "__str__", "String", "toString", "fmt")


@dataclass
class Canary:
    covered: Covered
    mutant: Mutant
    # None: it was not needed, or there was no time for it.
    fate: Fate | None = None
    # The flaky tests that were red with it.
    flaky_reds: tuple[str, ...] = ()

    @property
    def scope(self) -> Scope:
        return (self.covered.source.path, self.mutant.scope)

    @property
    def is_of_change(self) -> bool:
        return self.mutant.keeps_types and self.mutant.line in self.covered.source.lines

    @property
    def tests(self) -> set[str]:
        """Those that run its line, or its function. "" stands for an import. Empty: unknown."""
        by_tests = self.covered.by_tests
        return by_tests.get(self.mutant.line) or self.covered.tests_of_function(self.mutant.line)


def edits(canaries: Iterable[Canary]) -> tuple[tuple[str, bytes], ...]:
    """The files with all of these in them. No two may be on one line."""
    by_file: dict[str, list[Canary]] = {}
    for canary in canaries:
        by_file.setdefault(canary.covered.source.path, []).append(canary)
    return tuple(
        (
            path,
            group[0].covered.source.new.edited(
                (c.mutant.start, c.mutant.end, c.mutant.after) for c in group
            ),
        )
        for path, group in by_file.items()
    )


def plan_canaries(files: list[Covered], *, lenient: bool) -> list[Canary]:
    """`lenient` leaves out declarations, migrations, generated files, versions and `__repr__`."""
    return _in_turns(
        Canary(covered, mutant)
        for covered in files
        if not (lenient and covered.source.is_generated)
        for lines in [covered.source.lines - covered.uncovered]
        for mutant in mutants(covered.source.new, covered.source.lines)
        if mutant.line in lines and not (lenient and _is_declared(covered, mutant))
        if not (lenient and mutant.owner.rpartition(".")[2] == "__repr__")
    )


def without_bodies(files: Iterable[Covered]) -> list[Canary]:
    """Each changed function emptied: one run then tells whether any test notices it."""
    return [
        Canary(covered, mutant)
        for covered in files
        for function in changed_and_run(covered)
        if (mutant := emptied(covered.source.new, function))
    ]


def in_the_same_functions(canaries: Iterable[Canary]) -> list[Canary]:
    """Mutants of the lines that did not change, to learn whether any test notices the function."""
    return _in_turns(
        Canary(covered, mutant)
        for first in {canary.scope: canary for canary in canaries}.values()
        for covered in [first.covered]
        for function in covered.source.new.outermost
        if first.mutant.line in function.lines
        for mutant in mutants(covered.source.new, set(function.body) - covered.source.lines)
        if not _is_declared(covered, mutant)
    )


def _is_declared(covered: Covered, mutant: Mutant) -> bool:
    in_body = any(mutant.line in function.body for function in covered.source.new.outermost)
    is_text = mutant.after == f"X{mutant.before}"
    return not in_body or (is_text and bool(_VERSION.fullmatch(mutant.before)))


def _in_turns(canaries: Iterable[Canary]) -> list[Canary]:
    """Each scope's first, then each one's second, so that a budget starves none."""
    scopes: dict[Scope, list[Canary]] = {}
    for canary in canaries:
        scopes.setdefault(canary.scope, []).append(canary)
    spread = (
        [group[i * len(group) // most] for i in range(most)]
        for group in scopes.values()
        for most in [min(len(group), MUTANTS_A_SCOPE)]
    )
    return [canary for turn in zip_longest(*spread) for canary in turn if canary]


def never_run(covered: Covered) -> list[Function]:
    """The functions with a changed body, of which no line runs."""
    return [
        function
        for function in _worth_a_test(covered)
        for body in [_body(covered, function) or set(function.body)]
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
    source, first = covered.source, function.body[0]
    # A head of several lines ends where its brace opens.
    is_head = not source.statements and source.new.code[first - 1].endswith("{")
    return set(function.body) - {function.lines[0], *[first] * is_head}


def _starts(covered: Covered, body: set[int]) -> set[int]:
    statements = covered.source.statements
    return body & set(statements.values()) if statements else body
