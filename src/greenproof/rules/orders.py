"""Test orders that put pairs of tests side by side, systematically."""

import random
from collections.abc import Iterator, Sequence
from itertools import pairwise

from greenproof.rules.test_ids import TestId

Order = tuple[str, ...]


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
