"""Standing between a Python and its wall clock. Unlike time-machine, this suits any version."""

from __future__ import annotations

import gc
import sys
import time
from functools import partial, update_wrapper
from types import FrameType
from typing import Any, Callable

from . import imports

_getframe = sys._getframe
_plain = dict(vars(time))
# Each gets the caller's frame, and gives microseconds since the epoch, or None for the real time.
_sources: list[Callable[[FrameType | None], int | None]] = []
# A namespace, a name in it, what was there, and what stands in for it.
_swaps: list[tuple[dict[str, Any], str, Any, Any]] = []
_is_on = [True]
# For each function of `time`: how many arguments come before the moment, and the moment's form.
_TAKE_A_MOMENT: dict[str, tuple[int, Callable[[int], Any]]] = {
    **dict.fromkeys(("gmtime", "localtime", "ctime"), (0, int)),
    "asctime": (0, _plain["localtime"]),
    "strftime": (1, _plain["localtime"]),
}


def real() -> int:
    return int(_plain["time_ns"]()) // 1000


def intercept(source: Callable[[FrameType | None], int | None]) -> None:
    _sources.append(source)
    for name in ("time", "time_ns", *_TAKE_A_MOMENT):
        _swap(vars(time), name, _Function(name))
    imports.after_import("datetime", _intercept_datetime)
    imports.after_import("_time_machine", _give_way_to_time_machine)


def _read() -> int | None:
    return _sources[0](_getframe(1).f_back) if _is_on[0] else None


class _Function:
    """Like a built-in one, it does not turn into a method when a class keeps it."""

    def __init__(self, name: str) -> None:
        self._name = name
        update_wrapper(self, _plain[name])

    def __reduce__(self) -> str:
        return self._name

    def __call__(self, *args: Any) -> Any:
        others, form = _TAKE_A_MOMENT.get(self._name, (0, None))
        is_of_now = len(args) == others or (form is int and args == (None,))
        if not is_of_now or (now := _read()) is None:
            return _plain[self._name](*args)
        if form:
            return _plain[self._name](*args[:others], form(now // 10**6))
        return now / 10**6 if self._name == "time" else now * 1000


def _intercept_datetime() -> None:
    """`date.today()` asks `time.time`, and so does all of a `datetime` that is not compiled."""
    module = sys.modules["datetime"]
    plain = dict(vars(module.datetime))
    if isinstance(plain["now"], classmethod):
        return

    def now(cls: type, tz: Any = None) -> Any:
        if (moment := _read()) is None:
            return plain["now"](cls, tz)
        return plain["fromtimestamp"](cls, moment / 10**6, tz)

    def utcnow(cls: type) -> Any:
        # The plain one would warn that it is deprecated, in our name and so past the filters.
        moment = (_read() or real()) / 10**6
        return plain["fromtimestamp"](cls, moment, module.timezone.utc).replace(tzinfo=None)

    # The only way to the attributes of a compiled class.
    (namespace,) = gc.get_referents(vars(module.datetime))
    for method in (now, utcnow):
        _swap(namespace, method.__name__, classmethod(method))


def _swap(namespace: dict[str, Any], name: str, ours: Any) -> None:
    _swaps.append((namespace, name, namespace[name], ours))
    _switch(_is_on[0])


def _switch(on: bool) -> None:
    _is_on[0] = on
    for namespace, name, plain, ours in _swaps:
        if namespace[name] is (plain if on else ours):
            namespace[name] = ours if on else plain
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()


def _give_way_to_time_machine() -> None:
    """It rewrites the compiled functions of these names, and would crash on ours."""

    def without_ours(plain: Callable[[], None], then_on: bool) -> None:
        _switch(False)
        plain()
        _switch(then_on)

    library = vars(sys.modules["_time_machine"])
    for name in {"patch", "patch_if_needed", "unpatch"} & set(library):
        library[name] = partial(without_ours, library[name], name == "unpatch")
