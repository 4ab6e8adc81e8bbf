"""Mutation canaries: which small wrong versions of the change to try."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

from greenproof.adequacy.delta import Covered
from greenproof.adequacy.leniency import changed_and_run
from greenproof.rules.kills import Fate
from greenproof.sources.mutants import Mutant, emptied, mutants

MUTANTS_A_SCOPE = 12
_VERSION = re.compile(r"v?\d+(\.\d+){1,3}([-.+]?[a-z]+\.?\d*)?")

Scope = tuple[str, str]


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
    """`lenient` leaves out declarations, migrations, generated files and version strings."""
    return _in_turns(
        Canary(covered, mutant)
        for covered in files
        if not (lenient and covered.source.is_generated)
        for lines in [covered.source.lines - covered.uncovered]
        for mutant in mutants(covered.source.new, covered.source.lines)
        if mutant.line in lines and not (lenient and _is_declared(covered, mutant))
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
