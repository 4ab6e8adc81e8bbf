"""Comparing and showing the values that the guest describes. `guest/values.py` has their form."""

import json
import math
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from greenproof.toolchains.base import Spelling

Value = Any
# A field's name, or an item's place.
Path = tuple[str | int, ...]
_BRACKETS = {"list": "[]", "tuple": "()", "set": "{}", "frozenset": "{}", "iterator": "[]"}
_ROUNDING = 1e-12
_WIDTH, _WIDEST_OBJECT = 70, 50


def kind_of(value: Value) -> str:
    return str(value["kind"]) if isinstance(value, dict) else type(value).__name__


def is_number(value: Value) -> bool:
    return kind_of(value) in ("int", "float")


def parts(value: Value) -> list[tuple[str | int, Value]]:
    if not isinstance(value, dict):
        return []
    return [*enumerate(value.get("items", ())), *value.get("fields", {}).items()]


def walk(value: Value, path: Path = ()) -> Iterator[tuple[Path, Value]]:
    yield path, value
    for step, part in parts(value):
        yield from walk(part, (*path, step))


def text_of(value: Value) -> str | None:
    """Of a string, or of bytes."""
    return value if isinstance(value, str) else value["text"] if kind_of(value) == "bytes" else None


class Unlike(NamedTuple):
    path: Path
    old: Value
    new: Value


def first_difference(old: Value, new: Value, path: Path = ()) -> Unlike | None:
    """Rounding, the order of a dict, and fields that one version lacks are no difference."""
    kind, here = kind_of(old), Unlike(path, old, new)
    if "cut" in (kind, kind_of(new)):
        return None
    if kind != kind_of(new):
        return here
    if kind == "float":
        return (
            None
            if math.isclose(old, new, rel_tol=_ROUNDING, abs_tol=_ROUNDING)
            or repr(old) == repr(new)
            else here
        )
    if not isinstance(old, dict) or "text" in old:
        return None if old == new else here
    was, now = _by_step(old), _by_step(new)
    shared = [step for step in was if step in now]
    if kind == "object":
        if not shared and old["name"] != new["name"]:
            return here
        shared = [name for name in shared if not _is_stored_anew(name, was[name], now[name])]
    elif old.get("size") != new.get("size") or ("size" not in old and was.keys() != now.keys()):
        return here
    found = (first_difference(was[step], now[step], (*path, step)) for step in shared)
    return next(filter(None, found), None)


def _by_step(value: Value) -> dict[str | int, Value]:
    if value["kind"] == "dict":
        return dict(enumerate(sorted(value["items"], key=lambda pair: json.dumps(parts(pair)[:1]))))
    return dict(parts(value))


def _is_stored_anew(name: str | int, old: Value, new: Value) -> bool:
    """A private field may hold the same in another kind of container."""
    are_wholes = isinstance(old, dict) and isinstance(new, dict)
    return str(name).startswith("_") and are_wholes and kind_of(old) != kind_of(new)


def is_plain(value: Value) -> bool:
    """Whether it can be written out as code."""
    kinds = {kind_of(part) for _, part in walk(value)}
    return kinds.isdisjoint(("object", "other", "function", "cut", "iterator"))


def spelled(value: Value, words: Spelling) -> str:
    kind = kind_of(value)
    if value is None or kind == "bool":
        return {None: words.null, True: words.true, False: words.false}[value]
    if not isinstance(value, dict):
        return repr(value)
    if "text" in value:
        return repr(value["text"].encode("latin-1")) if kind == "bytes" else str(value["text"])
    if kind in ("cut", "function"):
        return "..." if kind == "cut" else "<function>"
    if kind in ("dict", "record"):
        rows = value["fields"].items() if kind == "record" else map(_items, value["items"])
        return "{" + ", ".join(": ".join(spelled(x, words) for x in row) for row in rows) + "}"
    inside = arguments(parts(value), words)
    if kind == "object":
        return f"{value['name']}({inside if len(inside) <= _WIDEST_OBJECT else '...'})"
    if kind.endswith("set") and not inside:
        return "set()"
    text = (inside + "," * (kind == "tuple" and value["size"] == 1)).join(_BRACKETS[kind])
    return f"iter({text})" if kind == "iterator" else text


def _items(value: Value) -> list[Value]:
    return [part for _, part in parts(value)]


def arguments(given: list[tuple[str | int, Value]], words: Spelling) -> str:
    return ", ".join(
        f"{step}=" * isinstance(step, str) + spelled(part, words) for step, part in given
    )


def where_they_differ(old: str, new: str) -> tuple[str, str]:
    """Long texts, cut to the place where they part."""
    is_long = max(len(old), len(new)) > _WIDTH
    shared = len(list(takewhile(bool, map(str.__eq__, old, new))))
    start = max(0, shared - _WIDTH // 3) if is_long else 0
    was, now = (shortened("..." * bool(start) + text[start:]) for text in (old, new))
    return was, now


def shortened(text: str, width: int = _WIDTH) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
