"""Seeding the global random generators, unless the project has seeded them itself."""

import os
import sys

from . import imports, plan

_GENERATORS = ("random", "numpy.random")
# Each generator's state as its import, or our seed, left it.
_untouched: "dict[str, object]" = {}
_seed: "int | None" = None
# How many of the run's sessions came before this one.
_turn: "int | None" = None
# NumPy's limit, less room for the offsets of xdist's workers, and a prime that strides across it.
_SEEDS, _STRIDE = 2**32 - 1024, 2654435761


def note_untouched_state() -> None:
    for name in _GENERATORS:
        imports.after_import(name, _settle, name)
    # Or forks that import a generator later would all draw the same numbers.
    os.register_at_fork(after_in_child=end_session)


def session_seed() -> int:
    """The run's seed for its first session. Later ones get others, as in a plain run."""
    global _turn
    if _turn is None:
        _turn = plan.take_turn(plan.SEEDS_FILE)
    first: int = plan.current["seed"]
    return (first + _turn * _STRIDE) % _SEEDS if _turn else first


def end_session() -> None:
    global _seed, _turn
    _seed = _turn = None


def seed(value: int, *, force: bool = False) -> None:
    """Seed the generators that nobody has touched, now or when they are imported."""
    global _seed
    _seed = value
    for name in _untouched:
        if force or _untouched[name] == _state(name):
            _settle(name)


def was_used() -> bool:
    return any(state != _state(name) for name, state in _untouched.items())


def state() -> object:
    """It differs after any draw from the global generators."""
    return [_state(name) for name in _untouched]


def _settle(name: str) -> None:
    if _seed is not None:
        sys.modules[name].seed(_seed)
    _untouched[name] = _state(name)


def _state(name: str) -> object:
    if name == "random":
        return sys.modules[name].getstate()
    _, key, *rest = sys.modules[name].get_state()
    return (key.tobytes(), *rest)
