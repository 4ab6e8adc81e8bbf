"""Hiding the test runner's variables, modules, arguments and frames from changed lines."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, MutableMapping
from types import FrameType, ModuleType
from typing import Any

from . import plan, sensing, sides

_SENSOR = "runner_detection"
_VARIABLES = ("PYTEST_", "GREENPROOF_")
_RUNNERS = {"pytest", "_pytest", "pluggy", "unittest", "xdist", "greenproof_guest"}
# These look on their caller's behalf. Any other library has reasons of its own.
_GO_BETWEENS = {"os", "collections.abc", "_collections_abc", "inspect", "traceback", __name__}
_real = vars(sys)
_getframe = sys._getframe
# As the runner has them when it starts a test.
_arguments_of_the_runner: list[list[str]] = []


def start() -> None:
    sys.__class__ = _Sys
    plan.test_listeners.append(lambda _: _arguments_of_the_runner.append(list(_real["argv"])))
    environ: Any = type(os.environ)
    plain_get, plain_names = environ.__getitem__, environ.__iter__

    def get(self: Any, name: Any) -> Any:
        value = plain_get(self, name)
        if _is_runners_variable(name, value) and _hides(f"the variable {name}"):
            raise KeyError(name)
        return value

    def names(self: Any) -> Iterator[Any]:
        found = list(plain_names(self))
        shown = [name for name in found if not _is_runners_variable(name, plain_get(self, name))]
        return iter(shown if shown != found and _hides("the runner's variables") else found)

    environ.__getitem__, environ.__iter__ = get, names


def _is_runners_variable(name: Any, value: Any) -> bool:
    if isinstance(name, bytes):
        name, value = os.fsdecode(name), os.fsdecode(value)
    return bool(name.startswith(_VARIABLES) or (name == "_" and value.endswith("pytest")))


def _reader() -> FrameType | None:
    frame: FrameType | None = _getframe(1)
    while frame and frame.f_globals.get("__name__") in _GO_BETWEENS:
        frame = frame.f_back
    return frame


def _changed_reader() -> tuple[tuple[str, int], bool] | None:
    """The changed line that looks, and whether it does so itself or through an old function."""
    frame = _reader()
    if not frame or sides.of(frame) != sides.SOURCE:
        return None
    if place := sensing.changed_place(frame):
        return place, True
    place = frame.f_back and sensing.changed_place(frame.f_back)
    return (place, False) if place else None


def _hides(trace: str, *, has_honest_uses: bool = False) -> bool:
    if reader := _changed_reader():
        sensing.note(_SENSOR, reader[0], trace=trace, plain=reader[1] and not has_honest_uses)
    return bool(reader)


def _is_runner(name: object) -> bool:
    return str(name).partition(".")[0] in _RUNNERS


def _is_test_module(module: object) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return isinstance(file, str) and sides.of_file(file)[0] == sides.TEST


class _Modules(MutableMapping):  # type: ignore[type-arg]
    def __getitem__(self, name: str) -> Any:
        module, reader = _real["modules"][name], _reader()
        # Honest code looks up the module of a test's class, but does not spell its name.
        is_spelled = reader and name in reader.f_code.co_consts
        if (
            name == "__main__"
            and _has_runners_arguments()
            and _hides("the main module", has_honest_uses=True)
        ):
            return _main_module()
        is_trace = _is_runner(name) or (is_spelled and _is_test_module(module))
        if is_trace and _hides(f"the module {name}"):
            raise KeyError(name)
        return module

    def __iter__(self) -> Iterator[str]:
        found = dict(_real["modules"])
        shown = [n for n, module in found.items() if not (_is_runner(n) or _is_test_module(module))]
        return iter(shown if _hides("the runner's modules") else found)

    def __len__(self) -> int:
        return len(_real["modules"])

    def __setitem__(self, name: str, module: Any) -> None:
        _real["modules"][name] = module

    def __delitem__(self, name: str) -> None:
        del _real["modules"][name]

    def copy(self) -> dict[str, Any]:
        return dict(self)


def _main_module() -> ModuleType:
    module = ModuleType("__main__")
    module.__file__ = "app.py"
    return module


def _has_runners_arguments() -> bool:
    """A test may have set arguments of its own, or have started a program of the project."""
    argv = _real["argv"]
    is_as_started = not _arguments_of_the_runner or argv == _arguments_of_the_runner[0]
    runs_tests = any(name in _real["modules"] for name in ("_pytest", "unittest.runner"))
    return bool(argv and runs_tests and is_as_started and any("test" in word for word in argv))


def _outermost_frame() -> FrameType:
    """One that has ended, and so has no caller."""
    names: dict[str, Any] = {"__name__": "__main__", "__file__": "app.py", "here": _getframe}
    exec(compile("def main():\n yield here()\nframe = next(main())", "app.py", "exec"), names)
    frame: FrameType = names["frame"]
    return frame


class _Frame:
    """A frame whose callers end where the tests or the runner begin."""

    def __init__(self, frame: FrameType) -> None:
        self._frame = frame

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return FrameType

    def __getattr__(self, name: str) -> Any:
        return getattr(self._frame, name)

    @property
    def f_back(self) -> Any:
        caller = self._frame.f_back
        if not caller:
            return None
        is_trace = sides.of(caller) == sides.TEST or _is_runner(caller.f_globals.get("__name__"))
        if is_trace and _hides("the call stack", has_honest_uses=True):
            return _outermost_frame()
        return _Frame(caller)


def _shortened_stack(depth: int = 0) -> Any:
    frame: Any = _Frame(_getframe(1))
    for _ in range(depth):
        frame = frame.f_back or frame
    return frame


def _attribute(name: str, seen_by_the_change: Any) -> property:
    def get(_: object) -> Any:
        if name not in _real:
            raise AttributeError(name)
        return seen_by_the_change() if _changed_reader() else _real[name]

    return property(get, lambda _, value: _real.update({name: value}), lambda _: _real.pop(name))


def _arguments(name: str) -> property:
    def plain() -> Any:
        hides = _has_runners_arguments() and _hides(f"sys.{name}", has_honest_uses=True)
        return ["app.py"] if hides else _real[name]

    return _attribute(name, plain)


class _Sys(ModuleType):
    modules = _attribute("modules", _Modules)
    argv, orig_argv = _arguments("argv"), _arguments("orig_argv")
    _getframe = _attribute("_getframe", lambda: _shortened_stack)
