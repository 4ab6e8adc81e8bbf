"""Which tests a mutant meets: first a few likely ones, then all that reach it."""

from collections.abc import Sequence
from functools import cached_property

from greenproof.judge.context import Context
from greenproof.measure.affected import edited_tests, fitting, named_after, spread
from greenproof.model.test_id import TestId, by_file
from greenproof.proof.canaries import Canary, Scope
from greenproof.toolchains.results import can_choose_tests, choosable, traits_of

# None: the check as it is.
Selection = tuple[str, ...] | None


class MutantTests:
    """The mutants of one scope share their tests, and so one control."""

    def __init__(self, context: Context, canaries: Sequence[Canary]) -> None:
        self._context, run = context, context.first
        if traits_of(run.results).takes_an_order and not run.results.suite:
            run = context.as_collected or run
        self.suite, self._seconds = run.results.suite, run.results.seconds
        # A flaky test is among them, since a long row of its failures is a kill.
        flaky = (test for test in context.tally.flaky_tests() if test and TestId(test).is_single)
        self._all = list(dict.fromkeys((*choosable(run), *flaky))) if can_choose_tests(run) else []
        self._known = set(self._all)
        self._groups: dict[tuple[Scope, bool], list[Canary]] = {}
        for canary in canaries:
            self._groups.setdefault(self._key(canary), []).append(canary)
        self._chosen: dict[tuple[Scope, bool, bool], Selection] = {}

    def runs_only_in_tests(self, canary: Canary) -> bool:
        return bool(canary.tests & self._known) and "" not in canary.tests

    def of(self, canary: Canary, *, few: bool) -> Selection:
        key = self._key(canary)
        if (*key, few) not in self._chosen:
            group = self._groups[key]
            tests = self._few(group) if few else {t for c in group for t in self._reaching(c)}
            self._chosen[*key, few] = tuple(filter(tests.__contains__, self._all)) or None
        return self._chosen[*key, few]

    def all_of(self, canaries: Sequence[Canary], *, few: bool) -> tuple[str, ...]:
        """Empty if one of them meets the whole check."""
        selections = {self.of(canary, few=few) for canary in canaries}
        tests = {test for selection in selections for test in selection or ()}
        return () if None in selections else tuple(filter(tests.__contains__, self._all))

    def holds_all(self, canary: Canary, selection: Selection) -> bool:
        return selection is None or set(selection) >= set(self._reaching(canary))

    def is_a_guess(self, canary: Canary) -> bool:
        """Nothing says which tests reach it, and the few that it meets first are not all."""
        few = self.of(canary, few=True)
        return not self._reaching(canary) and few is not None and len(few) < len(self._all)

    def seconds(self, selection: Selection) -> float:
        whole = self._context.seconds_a_run
        return sum(self._seconds.get(test, 0) for test in selection) if selection else whole

    def _key(self, canary: Canary) -> tuple[Scope, bool]:
        return canary.scope, self.runs_only_in_tests(canary)

    def _reaching(self, canary: Canary) -> list[str]:
        """All tests, where that is unknown or the line runs at import."""
        if self.runs_only_in_tests(canary):
            return list(filter(canary.tests.__contains__, self._all))
        return self._all if self.suite else []

    def _few(self, group: list[Canary]) -> set[str]:
        # One for each set of tests that is known to reach them.
        lines = {frozenset(canary.tests): canary for canary in group}.values()
        near = set(named_after(group[0].covered.source.path, self._by_module))
        name = group[0].mutant.owner.rpartition(".")[2].strip("_").lower()
        chosen: set[str] = set()
        for canary in lines:
            tests = self._reaching(canary) or [
                t for t in self._all if t in near or t in self._edited
            ]
            ranked = spread(sorted(tests, key=lambda test: self._seconds.get(test, 0)))
            ranked.sort(key=lambda t: (t not in self._edited, name not in t.lower(), t not in near))
            allowed = self._context.allowance.likeliest_tests / len(lines)
            chosen.update(fitting(ranked, self._seconds, allowed), ranked[:1])
        return chosen

    @cached_property
    def _edited(self) -> set[str]:
        return set(edited_tests(self._context.change, self._all))

    @cached_property
    def _by_module(self) -> dict[str, list[str]]:
        return by_file(self._all)
