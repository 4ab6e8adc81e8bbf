"""Writing down the calls of changed functions, and trying the inputs near them that the host names.

A call is known by its test and by its arguments, so the same call has the same key on both
versions. `proof/behaviour/recording.py` reads the notes.
"""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from types import CoroutineType
from typing import Any

from . import chance, diverting, events, imports, plan, sensing, sides, throwaway
from .throwaway import Endless
from .values import Describer, digest, edited, is_own

_SENSOR = "calls"
_PARTS_AN_ARGUMENT, _PARTS_A_RESULT, _ITEMS_OF_AN_ITERATOR = 300, 1000, 50
_PARTS_THAT_A_FORK_COSTS = 1000
# Of CPU time: for one input, and for all that are near one call.
_LEAST_SECONDS, _MOST_SECONDS, _SECONDS_A_CALL = 0.1, 0.5, 2.5
_times = os.times
_asked: dict[str, Any] = {}
_describing: list[bool] = []


def start() -> None:
    _asked.update(json.loads(plan.current["calls"]))
    # A watched function that calls itself takes more frames each time.
    sys.setrecursionlimit(4 * sys.getrecursionlimit())
    _watch_what_it_loads("_frozen_importlib_external", "SourceFileLoader")
    # pytest has a loader of its own for plugins, and for files on its command line.
    rewriter = "_pytest.assertion.rewrite"
    imports.after_import(rewriter, _watch_what_it_loads, rewriter, "AssertionRewritingHook")


def _watch_what_it_loads(home: str, loader_name: str) -> None:
    loader = getattr(sys.modules[home], loader_name)
    plain_exec = loader.exec_module

    def exec_module(self: Any, module: Any) -> None:
        plain_exec(self, module)
        path = sides.of_file(os.fspath(getattr(self, "path", None) or module.__spec__.origin))[1]
        for name in _asked["functions"].get(path, ()):
            # One version may lack it.
            with suppress(Exception):
                diverting.divert(module, name, _Watcher(path, name))

    loader.exec_module = exec_module


class _Watcher:
    def __init__(self, path: str, name: str) -> None:
        self._path, self._name = path, name
        self._test, self._describer = "", Describer()
        self._seen: set[str] = set()
        self._keys: Counter[str] = Counter()
        self._is_inside = False
        # In a fork: the calls that it makes of itself.
        self._inner: list[str] = []

    def __call__(self, plain: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        if throwaway.is_at_work() and len(self._inner) < plan.MOST_INNER_CALLS and not _describing:
            self._inner.append(_outline(args, named))
        if self._test != sensing.test[0]:
            self._test, self._describer = sensing.test[0], Describer()
            self._seen, self._keys = set(), Counter()
        is_spent = self._describer.spent > _asked["parts_a_test"]
        if self._is_inside or is_spent or _describing or throwaway.is_at_work():
            return plain(*args, **named)
        given = self._given(args, named)
        if (whole := digest(given)) in self._seen:
            return plain(*args, **named)
        self._seen.add(whole)
        outline = _outline(args, named)
        self._keys[outline] += 1
        key = f"{outline} {self._keys[outline]}"
        self._try_near(key, plain, args, named)
        return self._observe(key, given, plain, args, named)

    def _observe(self, key: str, given: Any, plain: Any, args: Any, named: Any) -> Any:
        note, luck = partial(self._note, key, None), chance.state()

        def finish(outcome: dict[str, Any]) -> None:
            note({**self._facts(given, outcome, args, named), "by_chance": luck != chance.state()})

        self._is_inside = True
        try:
            call = partial(plain, *args, **named)
            result = throwaway.within(_asked["patience"], call) if _asked["patience"] else call()
        except BaseException as error:
            finish(_raised(error))
            raise
        finally:
            self._is_inside = False
        if isinstance(result, CoroutineType):
            return _awaited(result, finish)
        if not _is_lazy(result):
            finish({"result": result})
            return result
        self._describer.spent += _PARTS_THAT_A_FORK_COSTS
        drain = partial(self._outcome, lambda: result, args, named, _MOST_SECONDS)
        if not throwaway.in_a_fork(lambda: {**drain(), "given": given}, note):
            self._describer.spent += _asked["parts_a_test"]
        return result

    def _try_near(self, key: str, plain: Any, args: Any, named: Any) -> None:
        """The first has no edit. It shows whether a fork does as the test's own call does."""
        wanted = _asked["near"].get(" ".join((self._test, self._path, self._name, key)), ())
        began, seconds = _seconds_of_forks(), _MOST_SECONDS

        def attempt(edits: list[Any]) -> dict[str, Any]:
            placed, by_name = list(args), dict(named)
            for (first, *path), how, operand in edits:
                holder: Any = by_name if isinstance(first, str) else placed
                holder[first] = edited(holder[first], path, how, operand)
            return self._outcome(partial(plain, *placed, **by_name), placed, by_name, seconds)

        waits = 0
        for number, edits in enumerate(wanted):
            start = _times().elapsed
            ended = throwaway.in_a_fork(partial(attempt, edits), partial(self._note, key, number))
            waits += not ended and _times().elapsed - start >= 1
            spent = _seconds_of_forks() - began
            is_spent = spent > _SECONDS_A_CALL * (1 + len(wanted) // 200) or waits > 1
            if is_spent or not (ended or number):
                return
            if not number:
                is_endless = spent > 0.8 * _MOST_SECONDS
                seconds = min(_MOST_SECONDS, _LEAST_SECONDS + 5 * spent * (not is_endless))

    def _outcome(self, call: Any, args: Any, named: Any, seconds: float) -> dict[str, Any]:
        """In a fork."""
        given, luck = self._given(args, named), chance.state()
        try:
            outcome = throwaway.within(seconds, lambda: _finished(call()))
        except BaseException as error:
            outcome = _raised(error)
        more = {"inner": self._inner, "by_chance": luck != chance.state()}
        return {**self._facts(given, outcome, args, named), **more}

    def _facts(self, given: Any, outcome: dict[str, Any], args: Any, named: Any) -> dict[str, Any]:
        result = _describe(self._describer, outcome.get("result"), _PARTS_A_RESULT)
        if outcome.pop("is_lazy", False):
            result["kind"] = "iterator"
        after = self._given(args, named)
        left = {} if after == given else {"after": after}
        return {**outcome, "given": given, "result": result, **left}

    def _given(self, args: Any, named: dict[str, Any]) -> dict[str, Any]:
        describe = partial(_describe, self._describer, most_parts=_PARTS_AN_ARGUMENT)
        fields = {name: describe(value) for name, value in named.items()}
        return {"kind": "call", "items": [*map(describe, args)], "fields": fields}

    def _note(self, key: str, near: int | None, facts: dict[str, Any]) -> None:
        facts = {"function": self._name, "key": key, "near": near, **facts}
        events.note(_SENSOR, self._test, self._path, 0, **facts)


def _seconds_of_forks() -> float:
    """CPU time, so that a busy machine tries the same inputs."""
    return _times().children_user + _times().children_system


def _outline(args: Any, named: dict[str, Any]) -> str:
    """Without the insides of objects, which the change may have rearranged."""
    return digest(_describe(Describer(opens_objects=False), [args, named], _PARTS_A_RESULT))


def _describe(describer: Describer, value: Any, most_parts: int) -> Any:
    """A library's `repr` may call a watched function."""
    _describing.append(True)
    try:
        return describer.describe(value, most_parts)
    finally:
        _describing.pop()


def _raised(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Endless):
        return {"endless": True}
    return {"raised": type(error).__name__, "result": error.args}


def _is_lazy(result: Any) -> bool:
    kind = type(result)
    return issubclass(kind, Iterator) and not (hasattr(kind, "read") or is_own(kind))


def _finished(result: Any) -> dict[str, Any]:
    if isinstance(result, CoroutineType):
        result = __import__("asyncio").run(result)
    if not _is_lazy(result):
        return {"result": result}
    return {"result": list(islice(result, _ITEMS_OF_AN_ITERATOR)), "is_lazy": True}


async def _awaited(work: Any, finish: Callable[[dict[str, Any]], None]) -> Any:
    try:
        result = await work
    except Exception as error:
        finish(_raised(error))
        raise
    finish({"result": result})
    return result
