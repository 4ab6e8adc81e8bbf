"""A wrong expectation, for a value that a test works out when it runs."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from . import sensing
from .values import fields_of, file_of, items_of, refilled, shifted

_FAR, _MOST_TRIED = 7919, 200
_CONTAINERS = (list, tuple, dict)


def is_fooled(actual: Any, expected: Any, is_far: bool, stated: list[Any]) -> bool:
    """Whether `actual` also equals a value that is a little above or below the expected one.

    `stated` are the values that the test spells out in it.
    """
    for step in (_FAR, -_FAR) if is_far else (1, -1):
        for wrong in islice(_unlike(expected, actual, step, stated), _MOST_TRIED):
            with suppress(Exception):
                if actual == wrong:
                    return True
    return False


def _unlike(value: Any, actual: Any, step: int, stated: list[Any]) -> Iterator[Any]:
    """None for a value that may be a tolerance of the test's own."""
    kind = type(value)
    if kind is bool:
        yield not value
    elif kind in (int, float):
        yield value + step * max(1, abs(value) // 100)
    elif kind in (str, bytes):
        mark = "q7" if kind is str else b"q7"
        yield value + mark if step > 0 else mark + value
    elif kind.__module__ in ("decimal", "fractions", "datetime"):
        yield shifted(value, step)
    elif isinstance(value, _CONTAINERS):
        yield from _with_one_wrong_item(value, actual, step, stated)
    elif type(actual) is kind and fields_of(value) and _is_changed(kind):
        yield from _with_wrong_fields(value, actual, step, stated)


def _with_one_wrong_item(value: Any, actual: Any, step: int, stated: list[Any]) -> Iterator[Any]:
    items = items_of(value)
    others = items_of(actual) if isinstance(actual, _CONTAINERS) else []
    if not items:
        yield refilled(copy.copy(value), [(step, step)])
    for place, (item, other) in enumerate(zip(items, others + [None] * len(items))):
        for wrong in _unlike(item, other, step, stated):
            # A dict's keys stay.
            if not isinstance(value, dict) or wrong[0] is item[0]:
                yield refilled(copy.copy(value), [*items[:place], wrong, *items[place + 1 :]])


def _with_wrong_fields(value: Any, actual: Any, step: int, stated: list[Any]) -> Iterator[Any]:
    """All of them, since an equality may well ignore some. But not one that the test asks for."""
    fields, twin = fields_of(value), copy.copy(value)
    if twin is value:
        return
    for number, (name, field) in enumerate(fields.items(), 1):
        wrong = next(_unlike(field, None, step * number, []), object())
        object.__setattr__(twin, name, wrong)
        is_asked_for = any(type(field) is type(each) and field == each for each in stated)
        if is_asked_for and fields_of(actual).get(name) != field:
            one = copy.copy(value)
            object.__setattr__(one, name, wrong)
            yield one
    yield twin


def _is_changed(kind: type) -> bool:
    """Otherwise its equality was as kind before."""
    for each in kind.__mro__:
        if lines := sensing.changed_lines(file_of(each))[1]:
            text, first = inspect.getsourcelines(each)
            if not lines.isdisjoint(range(first, first + len(text))):
                return True
    return False
