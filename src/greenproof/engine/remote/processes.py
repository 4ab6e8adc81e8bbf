"""Running a command on the remote side, where there is no psutil."""

import contextlib
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from greenproof.engine.time_limit import waits
from greenproof.engine.workspaces.base import Launch
from greenproof.guest.plan import EVENTS_FILE, RUN_VARIABLE

_HEAD, _TAIL = 4 << 20, 256 << 10
MOST_OUTPUT = _HEAD + _TAIL
# The seconds that a check gets to tear down after each SIGINT. It takes two to stop a test under
# Django and `unittest --catch`, which let it run on after the first.
SECONDS_AFTER_SIGINT = (2.5, 1.0)
SECONDS_AFTER_SIGTERM = 0.5


@contextlib.contextmanager
def ignoring_new_events(env: Mapping[str, str]) -> Iterator[None]:
    """What a run reports once we stop it is no result: unittest would pass the test that hung."""
    events = Path(env.get(RUN_VARIABLE, os.devnull), EVENTS_FILE)
    size = events.stat().st_size if events.is_file() else 0
    yield
    if events.is_file():
        os.truncate(events, size)


def heeding_sigint() -> Callable[[], None] | None:
    """A `preexec_fn`, if a child would inherit SIGINT ignored or blocked. One slows the start."""

    def restore() -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    blocked = signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])
    return restore if blocked or signal.getsignal(signal.SIGINT) == signal.SIG_IGN else None


class Processes:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        # For each lane that has a run, whether it is to stop.
        self._stops: dict[str, threading.Event] = {}
        self.closed = False

    def run(
        self, lane: str, launch: Launch, timeout: float, builders: str
    ) -> tuple[int | None, bytes, bytes]:
        """Its exit code as a shell gives it, or None if it was stopped, and its two streams."""
        with self._changed:
            if self.closed:
                raise ConnectionError("the worker is closing")
            process = launch.start(
                launch.argv,
                cwd=launch.cwd,
                env=launch.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                preexec_fn=heeding_sigint(),
            )
            stop = self._stops[lane] = threading.Event()

        def is_over() -> bool:
            return process.poll() is not None or stop.is_set()

        with process:
            streams = _Streams(process)
            try:
                for wait in waits(timeout, process.pid, builders):
                    streams.follow(wait, is_over)
                    if is_over():
                        break
                if (code := process.poll()) is None:
                    with ignoring_new_events(launch.env):
                        _stop(process.pid, streams)
            finally:
                _signal(process.pid, signal.SIGKILL)
                with self._changed:
                    del self._stops[lane]
                    self._changed.notify_all()
        out, err = map(bytes, streams.taken.values())
        return (code if code is None or code >= 0 else 128 - code), out, err

    def end(self, lane: str) -> None:
        with self._changed:
            if lane in self._stops:
                self._stops[lane].set()

    def close(self) -> None:
        with self._changed:
            self.closed = True
            for stop in self._stops.values():
                stop.set()
            self._changed.wait_for(lambda: not self._stops)


class _Streams:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout and process.stderr
        self.taken = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
        self._process, self._open = process, set(self.taken)

    def have_ended(self) -> bool:
        """The exit alone is not enough: a shell may go before its child has torn down."""
        return not self._open and self._process.poll() is not None

    def follow(self, seconds: float, is_over: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not is_over():
            if self._open:
                self._read(20)
            else:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(0.02)
        # Limited, since a grandchild may hold the pipes and write for ever.
        for _ in range(64):
            if not self._read(0):
                return

    def _read(self, milliseconds: int) -> bool:
        poll = select.poll()
        for descriptor in self._open:
            poll.register(descriptor, select.POLLIN)
        ready = poll.poll(milliseconds)
        for descriptor, _ in ready:
            if not (chunk := os.read(descriptor, 1 << 16)):
                self._open.remove(descriptor)
            self.taken[descriptor] += chunk
            del self.taken[descriptor][_HEAD:-_TAIL]
        return bool(ready)


def _stop(group: int, streams: _Streams) -> None:
    for seconds in SECONDS_AFTER_SIGINT:
        _signal(group, signal.SIGINT)
        streams.follow(seconds, streams.have_ended)
    _signal(group, signal.SIGTERM)
    streams.follow(SECONDS_AFTER_SIGTERM, streams.have_ended)


def _signal(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
