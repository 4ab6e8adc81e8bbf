"""Signals stop the work and shorten the clean-up, and never stop the report that follows."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from greenproof.engine.workspaces.watchdog import WATCHDOG
from greenproof.model.errors import Interrupted

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Short enough for the result to be out before `timeout -k 5` kills us.
_CLEAN_UP_SECONDS = 4.0
# `timeout` signals us and then our group, and launchers pass on a Ctrl-C that we got too.
_SAME_SIGNAL_SECONDS = 0.5


class Interrupts:
    """Holds signals back, except within `allowed()`. For the command line's main thread."""

    def __init__(self) -> None:
        self._allowed = False
        self._received: int | None = None
        self._stopped_at = -math.inf

    def __enter__(self) -> "Interrupts":
        # nohup ignores SIGHUP, and means it.
        wanted = [
            s for s in _SIGNALS if s != signal.SIGHUP or signal.getsignal(s) != signal.SIG_IGN
        ]
        self._previous = {number: signal.signal(number, self._handle) for number in wanted}
        self._mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        self._unraisable, sys.unraisablehook = sys.unraisablehook, self._try_again
        return self

    def __exit__(self, *_: object) -> None:
        sys.unraisablehook = self._unraisable
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self._allowed = True
        try:
            if self._received:
                raise Interrupted(self._received)
            yield
        finally:
            self._allowed = False

    def _try_again(self, lost: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised in a finalizer, and with it the signal."""
        if isinstance(lost.exc_value, Interrupted):
            self._allowed = True
            threading.Timer(0.01, os.kill, (os.getpid(), self._received)).start()
        else:
            self._unraisable(lost)

    def _handle(self, number: int, _: FrameType | None) -> None:
        self._received = self._received or number
        now = time.monotonic()
        if self._allowed:
            self._allowed, self._stopped_at = False, now
            WATCHDOG.takes_over_at = now + _CLEAN_UP_SECONDS
            raise Interrupted(self._received)
        if now > self._stopped_at + _SAME_SIGNAL_SECONDS:
            WATCHDOG.takes_over_at = now
