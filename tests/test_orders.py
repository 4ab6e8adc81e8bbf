"""The orders that the search for polluters tries."""

import random
from itertools import groupby, pairwise, permutations

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from greenproof.flakes.causes.order_search import (
    PairCover,
    by_module,
    tuscan_orders,
    tuscan_row,
    tuscan_rows,
)
from greenproof.model.test_id import TestId

ids = st.builds(
    "{}::{}test_{}{}".format,
    st.sampled_from(["test_a.py", "sub/test_a.py", "routes/[id]/test_b.py"]),
    st.sampled_from(["", "TestX::", "TestX::TestInner::"]),
    st.integers(0, 3),
    st.sampled_from(["", "[1]", "[::1]"]),
)
suites = st.lists(ids, min_size=2, max_size=14, unique=True)


def orders_of(tests):
    return list(tuscan_orders(tests, random.Random(0)))


def parent_of(test):
    return test.rpartition("::test_")[0]


def module_of(test):
    return TestId(test).file


def stretches(order, key):
    return [name for name, _ in groupby(order, key)]


@pytest.mark.parametrize("size", [2, 3, 4, 7, 30, 31])
def test_a_square_puts_each_index_after_each_other(size):
    rows = [tuscan_row(size, row) for row in range(tuscan_rows(size))]
    assert all(sorted(row) == list(range(size)) for row in rows)
    assert {pair for row in rows for pair in pairwise(row)} == set(permutations(range(size), 2))


@given(suites)
def test_an_order_holds_every_test_once_and_each_module_in_one_piece(tests):
    for order in orders_of(tests):
        assert sorted(order) == sorted(tests)
        assert len(stretches(order, module_of)) == len(set(map(module_of, tests)))


@given(suites)
def test_each_test_follows_each_of_its_siblings(tests):
    seen = {pair for order in orders_of(tests) for pair in pairwise(order)}
    assert {(a, b) for a, b in permutations(tests, 2) if parent_of(a) == parent_of(b)} <= seen


@given(suites)
def test_each_module_follows_each_other(tests):
    seen = {pair for order in orders_of(tests) for pair in pairwise(stretches(order, module_of))}
    assert seen == set(permutations(set(map(module_of, tests)), 2))


@given(suites)
@example(["[id]/test_a.py::test_1", "[id]/test_a.py::test_2"])
def test_tests_are_grouped_by_their_file(tests):
    modules = dict.fromkeys(map(module_of, tests))
    assert by_module(tests) == [[t for t in tests if module_of(t) == name] for name in modules]


@given(suites, st.data())
def test_the_missing_pairs_are_exactly_those_not_yet_run(tests, data):
    order = data.draw(st.permutations(tests))
    cover = PairCover(tests)
    cover.add(order)
    assert sorted([*cover.missing(), *pairwise(order)]) == sorted(permutations(tests, 2))
    assert (len(cover), cover.total) == (len(tests) - 1, len(tests) * (len(tests) - 1))


def test_one_test_has_no_other_order():
    assert orders_of(["test_a.py::test_1"]) == []
