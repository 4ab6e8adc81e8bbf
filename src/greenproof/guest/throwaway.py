"""Running code in a fork that is thrown away, and that can act on nothing outside itself."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

_fork, _wait, _exit = os.fork, os.waitpid, os._exit
# A made-up argument may be any path or process id, so the fork ends before it uses one.
_ACTS = ("os.", "shutil.", "subprocess.", "socket.", "signal.", "sqlite3.", "resource.", "ctypes.")
_LOOKS = ("os.listdir", "os.scandir", "os.walk", "os.putenv", "os.unsetenv", "socket.__new__")
# For code that sleeps, and so uses no CPU time.
_SECONDS_TO_WAIT = 5
_at_work: list[bool] = []


class Endless(BaseException):
    """It has used up its time."""


def within(seconds: float, work: Callable[[], Any]) -> Any:
    """In CPU time, which a busy machine does not stretch."""

    def stop(*_: object) -> None:
        raise Endless("the call did not end in time")

    try:
        before = signal.signal(signal.SIGPROF, stop)
    except ValueError:
        # Only the main thread gets signals.
        return work()
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return work()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def in_a_fork(work: Callable[[], Any], tell: Callable[[Any], None]) -> bool:
    """`tell` gets the result, and may write. False: the fork had to be ended."""
    if child := _fork():
        return not _wait(child, 0)[1]
    code = 1
    try:
        _cut_off()
        _at_work.append(True)
        result = work()
        _at_work.clear()
        tell(result)
        code = 0
    finally:
        _exit(code)


def is_at_work() -> bool:
    return bool(_at_work)


def _cut_off() -> None:
    gc.disable()
    sys.dont_write_bytecode = True
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_SECONDS_TO_WAIT)
    # It shares each open file's position, and each connection, with the test.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in os.listdir("/dev/fd"):
        os.dup2(nowhere, int(descriptor))
    sys.addaudithook(_end_before_it_acts)


def _end_before_it_acts(event: str, args: tuple[Any, ...]) -> None:
    if event == "open":
        acts = bool(args[2] & (os.O_WRONLY | os.O_RDWR))
    else:
        acts = event.startswith(_ACTS) and event not in _LOOKS
    if acts and _at_work:
        _exit(1)
