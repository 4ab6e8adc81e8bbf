"""Looking for an order in which a test fails, by putting each pair of tests side by side."""

import random
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from greenproof.flakes.causes.experiments import Experiments, Sighting, Subject
from greenproof.model.observation import Observation, Suite
from greenproof.model.test_id import TestId
from greenproof.model.text import plural

Order = tuple[str, ...]
# What each stage may spend, in runs' time. One that is done early leaves the rest to the next.
_MODULES_ALONE, _TESTS_ALONE, _WHOLE_ORDERS, _PAIRS = 2, 3, 5, 1
# Intermittent pollution shows only if an order is tried more than once.
_SMALL_SUITE_PASSES = 6


def by_module(tests: Sequence[str]) -> list[list[str]]:
    return _groups(tests, 1)


def tuscan_row(size: int, row: int) -> list[int]:
    """A row of a Williams square: over `tuscan_rows(size)` rows, each index follows each other."""
    even = tuscan_rows(size)
    zigzag = ((step + 1) // 2 if step % 2 else -(step // 2) for step in range(even))
    return [index for index in ((start + row) % even for start in zigzag) if index < size]


def tuscan_rows(size: int) -> int:
    return size + size % 2


def tuscan_orders(tests: Sequence[str], chance: random.Random) -> Iterator[Order]:
    """Whole orders, in which each test follows each of its siblings, and each module each other.

    Modules and classes stay in one piece, as their fixtures expect. Rows are dealt in a shuffled
    sequence, since a search may afford only the first few, and neighbouring rows are much alike.
    """
    rows = list(range(_rows_needed(tests, 1)))
    chance.shuffle(rows)
    return (tuple(_arrange(tests, 1, row)) for row in rows)


def _groups(tests: Sequence[str], depth: int) -> list[list[str]]:
    groups: dict[object, list[str]] = {}
    for test in tests:
        path = [TestId(test).file, *TestId(test).scopes]
        groups.setdefault(tuple(path[:depth]) if depth < len(path) else test, []).append(test)
    return list(groups.values())


def _rows_needed(tests: Sequence[str], depth: int) -> int:
    if len(tests) < 2:
        return 0
    groups = _groups(tests, depth)
    inner = max(_rows_needed(group, depth + 1) for group in groups)
    return max(inner, tuscan_rows(len(groups)) if len(groups) > 1 else 0)


def _arrange(tests: Sequence[str], depth: int, row: int) -> list[str]:
    if len(tests) < 2:
        return list(tests)
    groups = _groups(tests, depth)
    arranged = (_arrange(groups[index], depth + 1, row) for index in tuscan_row(len(groups), row))
    return [test for group in arranged for test in group]


class PairCover:
    """Which tests have run directly after which."""

    def __init__(self, tests: Sequence[str]) -> None:
        self._tests = tests
        self._index = {test: number for number, test in enumerate(tests)}
        self._seen: set[int] = set()
        self.total = len(tests) * (len(tests) - 1)

    def __len__(self) -> int:
        return len(self._seen)

    def add(self, order: Sequence[str]) -> None:
        numbers = [self._index[test] for test in order]
        self._seen.update(a * len(self._tests) + b for a, b in pairwise(numbers))

    def missing(self) -> Iterator[Order]:
        """The other pairs, by growing distance, so that a search cut short has tried each test."""
        size = len(self._tests)
        for distance in range(1, size):
            for first in range(size):
                second = (first + distance) % size
                if first * size + second not in self._seen:
                    yield (self._tests[first], self._tests[second])


class OrderSearch:
    def __init__(self, experiments: Experiments, suite: Suite) -> None:
        self._experiments, self._tests = experiments, suite.tests
        self._declared = suite.ordered
        self._cover = PairCover(self._tests)
        self._alone: set[str] = set()
        self._orders = 0
        self._spare = 0.0
        self._seen: set[Subject] = set()

    def first_sightings(self) -> list[Sighting]:
        """As collected and reversed, which between them put every test before every other."""
        assert self._experiments.context.as_collected
        return self._sift(
            [self._experiments.context.as_collected, *self._fresh([self._tests[::-1]])]
        )

    def further_sightings(self) -> Iterator[Sighting]:
        """Each stage ends before its sightings are handed over, so they cost it no time."""
        experiments, tests = self._experiments, self._tests
        if len(tests) < 2:
            return
        # In fresh processes, which import no other module.
        modules = [tuple(module) for module in by_module(tests)]
        experiments.context.chance.shuffle(modules)
        if len(modules) > 1:
            yield from self._sift(self._fresh(self._for_a_while(modules, _MODULES_ALONE)))
        singles = [(test,) for test in experiments.context.chance.sample(tests, len(tests))]
        yield from self._sift(experiments.search(self._for_a_while(singles, _TESTS_ALONE)))
        rows = tuscan_orders(tests, experiments.context.chance)
        yield from self._sift(experiments.search(self._for_a_while(rows, _WHOLE_ORDERS)))
        yield from self._sift(experiments.search(self._for_a_while(self._cover.missing(), _PAIRS)))
        if experiments.can_fork:
            again = (
                o
                for _ in range(_SMALL_SUITE_PASSES)
                for o in tuscan_orders(tests, experiments.context.chance)
            )
            self._spare = min(self._spare, experiments.context.seconds_a_run)
            yield from self._sift(experiments.search(self._for_a_while(again, 0)))

    def summary(self) -> str:
        return (
            f"{plural(self._orders, 'order')}: {len(self._alone):,} of "
            f"{plural(len(self._tests), 'test')} ran first, and {len(self._cover):,} of "
            f"{plural(self._cover.total, 'pair')} side by side."
        )

    def _fresh(self, orders: Iterable[Order]) -> Iterator[Observation]:
        context = self._experiments.context
        return self._experiments.run_all(
            (replace(context.draw_pinned(), order=o) for o in orders), context.mode
        )

    def _for_a_while(self, orders: Iterable[Order], runs: int) -> Iterator[Order]:
        context = self._experiments.context
        share = context.seconds_a_run / min(context.mode.jobs, 2)
        end = time.monotonic() + self._spare + runs * share
        for order in orders:
            if time.monotonic() > end:
                break
            yield order
        self._spare = max(0, end - time.monotonic())

    def _sift(self, runs: Iterable[Observation]) -> list[Sighting]:
        found = []
        for run in runs:
            order = run.conditions.order or self._tests
            self._orders += 1
            self._cover.add(order)
            self._alone.add(order[0])
            sighting = self._experiments.sighting(run)
            # A test marked as depending on others has declared its order, and is no fault.
            news = [s for s in (sighting.subjects if sighting else ()) if s not in self._declared]
            if sighting and not self._seen.issuperset(news):
                self._seen.update(news)
                found.append(replace(sighting, subjects=tuple(news)))
        return found
