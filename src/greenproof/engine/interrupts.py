"""Signals stop the work, and never the clean-up or the report that follow it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from greenproof.rules.halts import Interrupted

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupts:
    """Holds signals back, except within `allowed()`. For the main thread only."""

    def __init__(self) -> None:
        self._allowed = False
        self._received: int | None = None

    def __enter__(self) -> "Interrupts":
        # nohup ignores SIGHUP, and means it.
        wanted = [
            s for s in _SIGNALS if s != signal.SIGHUP or signal.getsignal(s) != signal.SIG_IGN
        ]
        self._previous = {number: signal.signal(number, self._handle) for number in wanted}
        return self

    def __exit__(self, *_: object) -> None:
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

    def _handle(self, number: int, _: FrameType | None) -> None:
        self._received = self._received or number
        if self._allowed:
            self._allowed = False
            raise Interrupted(self._received)
