"""A wrong expectation, for a value that a test works out when it runs."""

from __future__ import annotations

import copy
import inspect
from contextlib import suppress
from typing import Any

from . import sensing
from .values import fields_of, file_of, items_of, refilled, shifted

_FAR = 7919


def is_fooled(actual: Any, expected: Any, is_far: bool) -> bool:
    """Whether `actual` also equals a value that is a little above or below the expected one."""
    for step in (_FAR, -_FAR) if is_far else (1, -1):
        with suppress(Exception):
            if actual == _unlike(expected, actual, step):
                return True
    return False


def _unlike(value: Any, actual: Any, step: int) -> Any:
    """Raises for a value that may be a tolerance of the test's own, or has no neighbour."""
    kind = type(value)
    if kind is bool:
        return not value
    if kind in (int, float):
        return value + step * max(1, abs(value) // 100)
    if kind in (str, bytes):
        mark = "q7" if kind is str else b"q7"
        return value + mark if step > 0 else mark + value
    if kind.__module__ in ("decimal", "fractions", "datetime"):
        return shifted(value, step)
    if isinstance(value, (list, tuple, dict)):
        return refilled(copy.copy(value), _unlike_items(value, actual, step))
    twin, fields = copy.copy(value), fields_of(value)
    if type(actual) is not kind or twin is value or not (fields and _is_changed(kind)):
        raise TypeError
    for number, (name, field) in enumerate(fields.items(), 1):
        object.__setattr__(twin, name, object())
        with suppress(TypeError):
            object.__setattr__(twin, name, _unlike(field, None, step * number))
    return twin


def _unlike_items(container: Any, actual: Any, step: int) -> list[Any]:
    items, altered = items_of(container), False
    others = items_of(actual) if isinstance(actual, (list, tuple, dict)) else []
    if not items:
        return [(step, step)]
    for place, (item, other) in enumerate(zip(items, others + [None] * len(items))):
        with suppress(TypeError):
            if isinstance(container, dict):
                items[place] = item[0], _unlike(item[1], other and other[1], step)
            else:
                items[place] = _unlike(item, other, step)
            altered = True
    if not altered:
        raise TypeError
    return items


def _is_changed(kind: type) -> bool:
    """Otherwise its equality was as kind before."""
    for each in kind.__mro__:
        if lines := sensing.changed_lines(file_of(each))[1]:
            text, first = inspect.getsourcelines(each)
            if not lines.isdisjoint(range(first, first + len(text))):
                return True
    return False
