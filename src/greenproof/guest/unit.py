"""Per-test results from unittest's own runner, which is also Django's."""

from __future__ import annotations

import itertools
import os
import sys
import time
import unittest
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from typing import Any

from . import chance, covering, plan
from .events import Events
from .places import located

# Tests may change the directory, and remove it.
_START = os.getcwd()
_events = Events()
# In a list, where the libraries that freeze time do not look.
_clock = [time.perf_counter]
_MAX_FAILURE_TEXT = 1500
_FAILURES = ("addError", "addFailure", "addSubTest")
_OUTCOMES = {
    "addError": "error",
    "addFailure": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "xfailed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
}


def run(runner: Any, suite: Any, plain_run: Any) -> Any:
    os.environ[plan.OWNER_VARIABLE] = "1"
    make_result = runner._makeResult
    runner._makeResult = lambda: _Recorder(make_result()).result
    chance.seed(chance.session_seed())
    _events.emit("session", "unittest")
    _events.emit("begin")
    try:
        result = plain_run(runner, _arranged(suite))
    finally:
        os.environ.pop(plan.OWNER_VARIABLE, None)
        if plan.current["cover"] and covering.is_nested():
            covering.finish()
    _events.emit("end", 0 if result.wasSuccessful() else 1, bool(result.shouldStop))
    return result


class _Recorder:
    def __init__(self, result: Any) -> None:
        self.result = result
        self._running: Any = None
        self._began = 0.0
        self._verdict = ("passed", "")
        for name in ("startTest", "stopTest", *_OUTCOMES):
            setattr(result, name, partial(self._hear, name, getattr(result, name)))

    def _hear(self, name: str, original: Any, test: Any, *details: Any) -> None:
        if name in _FAILURES and _id(test) in plan.current["forgiven"]:
            return
        original(test, *details)
        if name == "startTest":
            self._running, self._verdict = test, ("passed", "")
            _events.emit("start", _id(test))
            plan.mark_test(_id(test))
            self._began = _clock[0]()
        elif name == "stopTest":
            # Python 3.12.1 stops a skipped test that it never started.
            if self._running is not None:
                _events.emit("test", _id(test), *self._verdict, _clock[0]() - self._began)
            plan.mark_test("")
            self._running = None
        elif name != "addSubTest" or details[-1]:
            error = details[-1] if name in _FAILURES else None
            verdict = (_OUTCOMES[name], _why(error) if error else "")
            if self._running is None:
                # A class's or a module's own set-up, or such a skip.
                _events.emit("test", _id(test), *verdict)
            elif self._verdict[0] not in ("failed", "error") and (error or test is self._running):
                self._verdict = verdict


def _id(test: Any) -> str:
    kind = type(test)
    if kind.__name__ == "_FailedTest":
        return f"{test._testMethodName.replace('.', '/')}.py"
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not file or kind.__module__.startswith(("unittest", "doctest")):
        return f"{kind.__name__}::{test.id()}"
    return f"{os.path.relpath(file, _START)}::{kind.__qualname__}::{test._testMethodName}"


def _why(error: Any) -> str:
    kind, exception, trace = error
    said = located(f"{kind.__name__}: {exception}", exception, trace)
    return _events.portable(said)[:_MAX_FAILURE_TEXT]


def _arranged(suite: Any) -> Any:
    order, seed = plan.current["order"], plan.current["shuffle"]
    # Django's parallel suite has its tests elsewhere.
    if not (order or seed) or hasattr(suite, "subsuites"):
        return suite
    tests = list(_flat(suite))
    if seed:
        plan.append(plan.path_of(plan.SHUFFLED_FILE), b"")
        groups = itertools.groupby(tests, _django_kind)
        tests = [test for _, group in groups for test in sorted(group, key=partial(_place, seed))]
    wanted = set(order or ())
    return unittest.TestSuite(
        t for t in tests if not wanted or _id(t) in wanted or "::" not in _id(t)
    )


def _flat(suite: Any) -> Iterator[Any]:
    for member in suite:
        yield from _flat(member) if isinstance(member, unittest.TestSuite) else [member]


def _django_kind(test: Any) -> list[type]:
    """Django runs the tests that flush the database after those that roll it back."""
    return [kind for kind in type(test).__mro__ if kind.__module__.startswith("django.")]


def _place(seed: int, test: Any) -> list[bytes]:
    """Modules and classes stay in one piece, as their set-up expects."""
    return [
        sha256(f"{seed} {part}".encode(errors="replace")).digest() for part in _id(test).split("::")
    ]
