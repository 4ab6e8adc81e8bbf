"""Seeding the global random generators, unless the project has seeded them itself."""

import sys

from . import imports

_GENERATORS = ("random", "numpy.random")
# Each generator's state as its import, or our seed, left it.
_untouched: dict[str, object] = {}
_seed: int | None = None


def note_untouched_state() -> None:
    for name in _GENERATORS:
        imports.after_import(name, _settle, name)


def seed(value: int, *, force: bool = False) -> None:
    """Seed the generators that nobody has touched, now or when they are imported."""
    global _seed
    _seed = value
    for name in _untouched:
        if force or _untouched[name] == _state(name):
            _settle(name)


def was_used() -> bool:
    return any(state != _state(name) for name, state in _untouched.items())


def _settle(name: str) -> None:
    if _seed is not None:
        sys.modules[name].seed(_seed)
    _untouched[name] = _state(name)


def _state(name: str) -> object:
    if name == "random":
        return sys.modules[name].getstate()
    _, key, *rest = sys.modules[name].get_state()
    return (key.tobytes(), *rest)
