"""Sending the calls of a function through another, by whatever name it is reached."""

from __future__ import annotations

import inspect
from contextlib import suppress
from functools import partial, reduce, update_wrapper
from types import CodeType, FunctionType, MethodType
from typing import Any, Callable

from . import sides
from .values import is_own

# Takes the function as it was, the call's arguments, and those given by name.
Through = Callable[[Any, "tuple[Any, ...]", "dict[str, Any]"], Any]
# Of the same kind as the code that it replaces, and with the same free variables.
_STAND_IN = """
def outer({free}):
    {prefix} def inner(*args, **named):
        if 0:
            [{free}]
        return ({verb} "through".__call__(args, named))
"""


def divert(module: Any, name: str, through: Through) -> None:
    """`name` may have its classes in front, with dots."""
    *owners, last = name.split(".")
    owner = reduce(getattr, owners, module)
    if owners and last.startswith("__") and not last.endswith("__"):
        last = f"_{owners[-1].lstrip('_')}{last}"
    held = inspect.getattr_static(owner, last)
    holders = ("__func__", "fget", "fset") + ("func",) * (type(held).__name__ == "cached_property")
    inside = [getattr(held, holder, None) for holder in holders]
    functions = [each for each in (held, *inside) if type(each) is FunctionType]
    for function in functions:
        if sides.of_file(inspect.unwrap(function).__code__.co_filename)[0] == sides.SOURCE:
            _give_new_code(function, through)
    is_wrapper = hasattr(held, "__wrapped__") or isinstance(held, partial) or is_own(type(held))
    if not functions and is_wrapper and callable(held) and not isinstance(held, type):
        setattr(owner, last, _Wrapper(held, through))


def _give_new_code(function: Any, through: Through) -> None:
    code = function.__code__
    if code.co_flags & inspect.CO_ASYNC_GENERATOR:
        return
    plain = FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    plain.__kwdefaults__ = function.__kwdefaults__
    with suppress(ValueError):
        function.__signature__ = inspect.signature(function)
    is_async = code.co_flags & inspect.CO_COROUTINE
    verb = "await" if is_async else "yield from" if code.co_flags & inspect.CO_GENERATOR else ""
    text = _STAND_IN.format(free=", ".join(code.co_freevars), prefix="async", verb=verb)
    text = text if is_async else text.replace("async ", "")
    stand_in = _first_code(_first_code(compile(text, "<greenproof>", "exec")))
    constants = (partial(through, plain) if c == "through" else c for c in stand_in.co_consts)
    function.__code__ = stand_in.replace(co_consts=tuple(constants), co_name=code.co_name)


def _first_code(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


class _Wrapper:
    """For a callable that has no code of its own, as a cached function has none."""

    def __init__(self, held: Any, through: Through) -> None:
        self.__held, self.__through = held, through
        update_wrapper(self, held, updated=())

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        return self.__through(self.__held, args, named)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        binds = instance is not None and hasattr(self.__held, "__get__")
        return MethodType(self, instance) if binds else self

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__held, name)
