"""Values as JSON, so that two runs can compare them, and the edits that the host asks for.

None, Booleans, numbers and text stand for themselves. Any other value is a dict with a `kind`, and
`items`, `fields` or `text`. `calls.cjs` writes the same.
"""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from functools import partial
from hashlib import sha256
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from . import plan, sides

_DEEPEST, _LONGEST_TEXT, _WIDEST_NUMBER = 8, 20_000, 1000
_CONTAINERS = (list, tuple, set, frozenset, dict)
_FUNCTIONS = (FunctionType, BuiltinFunctionType, MethodType, partial)
_ADDRESS = re.compile(r" at 0x[0-9a-f]+| id='\d+'")
# One may be added to these. For a date, that is a day.
_COUNTABLE = ("Decimal", "Fraction", "date", "timedelta")


class Describer:
    """Of the project's own classes it runs no code."""

    def __init__(self, *, opens_objects: bool = True) -> None:
        self._opens_objects = opens_objects
        self.spent = self._limit = 0
        self._open: set[int] = set()

    def describe(self, value: Any, most_parts: int) -> Any:
        self._limit = self.spent + most_parts
        return self._part(value)

    def _part(self, value: Any) -> Any:
        self.spent += 1
        kind = type(value)
        if value is None or kind is bool:
            return value
        if self.spent > self._limit or len(self._open) > _DEEPEST or id(value) in self._open:
            return {"kind": "cut"}
        if type(kind).__module__ == "enum":
            return {"kind": "other", "text": f"{kind.__name__}.{value.name}"}
        if issubclass(kind, (str, bytes, int, float)):
            return self._scalar(value)
        self._open.add(id(value))
        try:
            return self._whole(value)
        except Exception:
            return {"kind": "cut"}
        finally:
            self._open.discard(id(value))

    def _scalar(self, value: Any) -> Any:
        if isinstance(value, float):
            return float.__float__(value)
        if isinstance(value, int):
            is_wide = int.bit_length(value) > _WIDEST_NUMBER
            return self._opaque(hex(value)) if is_wide else int.__int__(value)
        text = str.__str__(value) if isinstance(value, str) else bytes.decode(value, "latin-1")
        self.spent += len(text) // 100
        if len(text) > _LONGEST_TEXT or _portable(text) != text:
            return self._opaque(repr(text))
        return text if isinstance(value, str) else {"kind": "bytes", "text": text}

    def _whole(self, value: Any) -> Any:
        kind = type(value)
        if base := next((base for base in _CONTAINERS if issubclass(kind, base)), None):
            items = items_of(value)
            shown = items[: max(0, self._limit - self.spent)]
            return {"kind": base.__name__, "items": [*map(self._part, shown)], "size": len(items)}
        if issubclass(kind, (type, type(sys))):
            return {"kind": "other", "text": value.__name__}
        if hasattr(kind, "assert_called"):
            return self._opaque(f"Mock({value.mock_calls})")
        if hasattr(kind, "getvalue") and not is_own(kind):
            return {"kind": "object", "name": kind.__name__, "fields": self._held(value)}
        if hasattr(kind, "__next__") and not is_own(kind):
            return {"kind": "other", "text": "<iterator>"}
        if issubclass(kind, _FUNCTIONS):
            return {"kind": "function"}
        if issubclass(kind, BaseException):
            return {"kind": "other", "text": f"{kind.__name__}()"}
        if is_own(kind) or not any("__repr__" in vars(each) for each in kind.__mro__[:-1]):
            if not self._opens_objects:
                return {"kind": "object"}
            fields = {name: self._part(held) for name, held in fields_of(value).items()}
            return {"kind": "object", "name": kind.__name__, "fields": fields}
        if any(each.__name__ in _COUNTABLE for each in kind.__mro__):
            return {"kind": "countable", "text": repr(value)}
        return self._opaque(repr(value))

    def _held(self, stream: Any) -> dict[str, Any]:
        return {"value": self._part(stream.getvalue())}

    def _opaque(self, text: str) -> Any:
        self.spent += len(text) // 20
        text = _ADDRESS.sub("", _portable(text))
        return {"kind": "other", "text": f"<{digest(text)}>" if text[_LONGEST_TEXT:] else text}


def digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:10]


def _portable(text: str) -> str:
    for path, name in plan.current["aliases"]:
        text = text.replace(path, name)
    return text


def is_own(kind: type) -> bool:
    """A class of the project's source or tests."""
    return sides.of_file(file_of(kind))[0] != sides.LIBRARY


def file_of(kind: type) -> str:
    return getattr(sys.modules.get(kind.__module__), "__file__", None) or "<built in>"


def fields_of(value: Any) -> dict[str, Any]:
    fields = {}
    with suppress(AttributeError):
        fields.update(object.__getattribute__(value, "__dict__"))
    for kind in type(value).__mro__:
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():
            if type(slot).__name__ == "member_descriptor":
                with suppress(AttributeError):
                    fields[name] = slot.__get__(value)
    return fields


def items_of(container: Any) -> list[Any]:
    """A dict's are pairs."""
    if isinstance(container, dict):
        return list(dict.items(container))
    if isinstance(container, (set, frozenset)):
        return sorted(container, key=repr)
    return list((list if isinstance(container, list) else tuple).__iter__(container))


def refilled(container: Any, items: list[Any]) -> Any:
    if isinstance(container, tuple):
        return tuple.__new__(type(container), items)
    if isinstance(container, frozenset):
        return type(container)(items)
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(items)
    return container


def shifted(value: Any, steps: int) -> Any:
    if any(kind.__module__ == "datetime" for kind in type(value).__mro__):
        return value + sys.modules["datetime"].timedelta(days=steps)
    return value + steps


def edited(value: Any, path: list[Any], how: str, operand: Any) -> Any:
    """In place, where it can be. A step of the path is a field's name or an item's place."""
    if path and isinstance(path[0], str):
        field = edited(fields_of(value)[path[0]], path[1:], how, operand)
        object.__setattr__(value, path[0], field)
        return value
    if not path and how == "shift":
        return shifted(value, operand)
    if not path and how == "set":
        plain = operand.encode("latin-1") if isinstance(value, bytes) else operand
        return type(value)(plain)
    items = items_of(value)
    if path:
        items[path[0]] = edited(items[path[0]], path[1:], how, operand)
    else:
        items = [items[place] for place in operand]
    return refilled(value, items)
