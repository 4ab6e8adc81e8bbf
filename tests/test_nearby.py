"""Describing values, comparing them, and the inputs near them. All in memory."""

import copy
from collections import OrderedDict, namedtuple
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenproof.guest import plan, values
from greenproof.proof.behaviour.boundaries import is_natural_call
from greenproof.proof.behaviour.nearby import Hints, neighbours
from greenproof.proof.behaviour.values import first_difference, kind_of, spelled, where_they_differ
from greenproof.toolchains.python import Python

scalars = st.none() | st.booleans() | st.integers(-999, 999) | st.text(max_size=8) | st.binary()
plain = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@pytest.fixture(autouse=True)
def a_plan(monkeypatch):
    places = {"aliases": [], "root": "/nowhere/", "linked": ()}
    monkeypatch.setattr(plan, "current", places)


def described(value):
    return values.Describer().describe(value, 1000)


def call(*arguments):
    return {"kind": "call", "items": list(map(described, arguments)), "fields": {}}


def near(*arguments, hints=Hints()):  # noqa: B008
    return [
        apply(copy.deepcopy(list(arguments)), each.edits)
        for each in neighbours(call(*arguments), hints, "seed")
    ]


def apply(arguments, edits):
    for path, how, operand in edits:
        arguments = values.edited(arguments, list(path), how, operand)
    return arguments


@given(plain)
def test_a_plain_value_is_spelled_as_code_that_gives_it(value):
    assert repr(eval(spelled(described(value), Python.spelling))) == repr(value)


@given(plain, plain)
def test_only_values_that_differ_have_a_difference(one, other):
    assert not first_difference(described(one), described(copy.deepcopy(one)))
    assert one == other or first_difference(described(one), described(other))


@given(plain)
def test_each_neighbour_can_be_made_and_keeps_its_type(value):
    found = near(value)
    assert found == near(value)
    assert all(type(other) is type(value) for (other,) in found)


class Thing:
    def __init__(self, **fields):
        vars(self).update(fields)


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        (0.1 + 0.2, 0.3, False),
        (float("nan"), float("nan"), False),
        ({"a": 1, "b": 2}, OrderedDict(b=2, a=1), False),
        ((1, 2), namedtuple("Point", "x y")(1, 2), False),
        (Thing(a=1), Thing(a=1, _cache={}), False),
        (Thing(_seen=[1]), Thing(_seen={1}), False),
        (Thing(seen=[1]), Thing(seen={1}), True),
        (Thing(_n=1), Thing(_n=2), True),
        (1, True, True),
        (1, 1.0, True),
        ([0] * 5000, [0] * 5001, True),
        (date(2031, 1, 1), date(2031, 1, 2), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_counts_as_a_difference(old, new, differs):
    assert bool(first_difference(described(old), described(new))) == differs


def test_a_value_that_holds_itself_is_cut():
    ring = []
    ring.append(ring)
    assert kind_of(described(ring)["items"][0]) == "cut"


def test_neighbours_keep_equal_values_equal_and_step_by_the_old_constants():
    assert [[3, 251], 251] in near([3, 250], 250)
    assert [1750] in near(1250, hints=Hints(old=[500]))[:24]
    assert [date(2031, 1, 2)] in near(date(2031, 1, 1))


@pytest.mark.parametrize(
    ("arguments", "is_natural"),
    [
        ((0,), True),
        (([], None, ""), True),
        ((4711, 4711), True),
        ((5000,), True),
        ((4711,), False),
        ((4711, None), False),
        (([1, 0, 2],), False),
        (("level",), False),
    ],
)
def test_natural_boundaries(arguments, is_natural):
    assert is_natural_call(call(*arguments), Hints(old=[5000])) == is_natural


def test_long_texts_are_shown_where_they_part():
    old, new = where_they_differ(f"{'a' * 300}old{'z' * 300}", f"{'a' * 300}new{'z' * 300}")
    assert "aold" in old and "anew" in new and len(old) == len(new) < 80
