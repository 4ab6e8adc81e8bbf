"""Inputs near a call's own, as edits that the guest makes to its arguments."""

import json
import math
import string
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice, zip_longest
from random import Random
from typing import NamedTuple, TypeVar

from greenproof.proof.behaviour.values import Path, Value, is_number, kind_of, parts, text_of, walk

MOST = 400
_CLASSES = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
_MOST_PLACES = 40
# For a date these are days, up to the next leap year.
_STEPS = (1, 2, 7, 10, 31, 365, 1461)
T = TypeVar("T")


class Edit(NamedTuple):
    path: Path
    # "set" it to the operand, "shift" it by so many steps, or "pick" the items at those places.
    how: str
    operand: object


class Neighbour(NamedTuple):
    edits: tuple[Edit, ...]
    # Otherwise it is only a likely place for a difference, which says nothing of a special case.
    is_near: bool = True


class Hints(NamedTuple):
    """The values that a function's two versions spell out."""

    old: Sequence[Value] = ()
    new: Sequence[Value] = ()


def neighbours(call: Value, hints: Hints, seed: str) -> list[Neighbour]:
    """Any first few of them are a fair sample. Each keeps the types of the arguments."""
    chance = Random(seed)
    places = [_places(argument, (step,), chance) for step, argument in parts(call)]
    scalars = [(path, value) for path, value in _in_turns(places) if not parts(value)]
    near = [
        _in_turns(_one_by_one(_near(path, value, hints, chance)) for path, value in each)
        for each in places
    ]
    likely = _in_turns(_likely(path, value, hints) for path, value in _in_turns(places))
    far = (Neighbour((edit,), is_near=False) for edit in likely)
    found: dict[str, Neighbour] = {}
    for each in islice(_in_turns([*near, _together(scalars, chance), far]), 2 * MOST):
        found.setdefault(json.dumps(each.edits), each)
    return list(found.values())[:MOST]


def _places(argument: Value, path: Path, chance: Random) -> list[tuple[Path, Value]]:
    """The outermost first."""
    places = list(walk(argument, path))
    chance.shuffle(places)
    pairs = {(*at, n) for at, part in places if kind_of(part) == "dict" for n, _ in parts(part)}
    places = [(at, part) for at, part in places if at not in pairs]
    return sorted(places, key=lambda place: len(place[0]))[:_MOST_PLACES]


def _in_turns(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    return (each for turn in zip_longest(*groups) for each in turn if each is not None)


def _one_by_one(edits: Iterable[Edit]) -> Iterator[Neighbour]:
    return (Neighbour((edit,)) for edit in edits)


def _near(path: Path, value: Value, hints: Hints, chance: Random) -> Iterator[Edit]:
    if (text := text_of(value)) is not None:
        yield from (Edit(path, "set", other) for other in _texts(text, chance))
    elif isinstance(value, bool):
        yield Edit(path, "set", not value)
    elif is_number(value):
        others = (n for n in _numbers(value, hints) if n != value and n * value >= 0)
        yield from (Edit(path, "set", other) for other in others)
    elif kind_of(value) == "countable":
        yield from (Edit(path, "shift", n) for step in _STEPS for n in (step, -step))
    elif isinstance(value, dict) and (items := value.get("items")) and len(items) == value["size"]:
        order = list(range(len(items)))
        for n in chance.sample(order, min(len(order), _MOST_PLACES)):
            yield Edit(path, "pick", order[:n] + order[n + 1 :])
            if value["kind"] in ("list", "tuple"):
                yield Edit(path, "pick", order[: n + 1] + order[n:])


def _numbers(value: float, hints: Hints) -> Iterator[float]:
    if not math.isfinite(value):
        return
    # A rule that holds at each multiple of a step shows one step away.
    named = [n for n in hints.old if is_number(n) and (type(n) is int or type(value) is float)]
    yield from (value + 1, value - 1, 2 * value, value + 2, value - 2, value + 10, value - 10)
    if isinstance(value, float):
        yield from (value + 0.5, value - 0.1, value / 2, value * 1.01)
    yield from (other for step in named for other in (value + step, value - step))
    yield from (10 * value, 3 * value, value // 2, value + 100, value + 1000)
    yield from (value + sign * step for step in range(3, 64) for sign in (1, -1))


def _texts(text: str, chance: Random) -> Iterator[str]:
    seen = {text}
    for turn in range(MOST if text else 3):
        at = chance.randrange(len(text)) if text else 0
        own = next((each for each in _CLASSES if text[at : at + 1] in each), f"{text}a")
        letter = chance.choice(own)
        other = (
            text[:at] + letter + text[at + 1 :],
            text[:at] + text[at + 1 :],
            text[: at + 1] + text[at:],
            text + letter,
            letter + text,
            text.replace(text[at : at + 1], letter),
        )[turn % 6]
        if other not in seen:
            seen.add(other)
            yield other


def _together(scalars: list[tuple[Path, Value]], chance: Random) -> Iterator[Neighbour]:
    """Edits that keep what holds between values, such as that two are equal."""
    numbers = [(path, n) for path, n in scalars if is_number(n) and math.isfinite(n)]
    alike: dict[Value, list[Path]] = {}
    for path, value in scalars:
        if is_number(value) or isinstance(value, str):
            alike.setdefault(value, []).append(path)
    for value, paths in alike.items():
        others = _texts(value, chance) if isinstance(value, str) else (value + 1, value + 10)
        for other in islice(others, 2 if paths[1:] else 0):
            yield Neighbour(tuple(Edit(path, "set", other) for path in paths))
    if numbers[1:]:
        yield Neighbour(tuple(Edit(path, "set", n + 1) for path, n in numbers))
        yield Neighbour(tuple(Edit(path, "set", 2 * n) for path, n in numbers))
    for (one, a), (other, b) in combinations(numbers[:4], 2):
        yield Neighbour((Edit(one, "set", a + 1), Edit(other, "set", b + 1)))
        yield Neighbour((Edit(one, "set", a + 1), Edit(other, "set", b - 1)))


def _likely(path: Path, value: Value, hints: Hints) -> Iterator[Edit]:
    """Limits and names from the code, and the empty case."""
    named = (*hints.new, *hints.old)
    if isinstance(value, str):
        others = [*(n for n in named if isinstance(n, str)), "", value.swapcase(), f" {value} "]
        yield from (Edit(path, "set", other) for other in others if other != value)
    elif is_number(value):
        limits = [n for n in named if is_number(n) and (type(n) is int or type(value) is float)]
        edges = (n + step for step in (0, 1, -1) for n in (*limits, 0, -value))
        yield from (Edit(path, "set", other) for other in edges if other != value)
    elif kind_of(value) == "list" and 1 < value["size"] == len(value["items"]):
        yield from (Edit(path, "pick", order) for order in ([*range(value["size"])][::-1], []))
