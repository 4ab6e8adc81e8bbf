"""Running a command on the far side, where there is no psutil."""

import contextlib
import os
import select
import signal
import subprocess
import threading
import time

from greenproof.workspaces.base import Launch

_HEAD, _TAIL = 4 << 20, 256 << 10
MOST_OUTPUT = _HEAD + _TAIL
_GRACE = 2.0


class Processes:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: dict[str, int] = {}
        self.closed = False

    def run(self, lane: str, launch: Launch, timeout: float) -> "tuple[int | None, bytes, bytes]":
        """Its exit code as a shell gives it, or None after a time-out, and its two streams."""
        with self._lock:
            if self.closed:
                raise ConnectionError("the worker is closing")
            process = subprocess.Popen(
                launch.argv,
                cwd=launch.cwd,
                env=launch.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
            self._groups[lane] = process.pid
        with process:
            assert process.stdout and process.stderr
            streams = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
            _follow(process, streams, time.monotonic() + timeout)
            code = process.poll()
            if code is None:
                _signal(process.pid, signal.SIGTERM)
                _follow(process, streams, time.monotonic() + _GRACE)
            self.end(lane)
        out, err = map(bytes, streams.values())
        return (code if code is None or code >= 0 else 128 - code), out, err

    def end(self, lane: str) -> None:
        with self._lock:
            if lane in self._groups:
                _signal(self._groups.pop(lane), signal.SIGKILL)

    def close(self) -> None:
        self.closed = True
        with self._lock:
            lanes = list(self._groups)
        for lane in lanes:
            self.end(lane)


def _follow(
    process: "subprocess.Popen[bytes]", streams: dict[int, bytearray], deadline: float
) -> None:
    """Until it exits, and not until its pipes end, which a grandchild may hold for ever."""
    open_streams, reads_after_exit = set(streams), 0
    while time.monotonic() < deadline and reads_after_exit < 64:
        exited = process.poll() is not None
        if not open_streams:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(deadline - time.monotonic())
            return
        poll = select.poll()
        for descriptor in open_streams:
            poll.register(descriptor, select.POLLIN)
        ready = poll.poll(0 if exited else 20)
        if exited and not ready:
            return
        reads_after_exit += exited
        for descriptor, _ in ready:
            if not (chunk := os.read(descriptor, 1 << 16)):
                open_streams.remove(descriptor)
            streams[descriptor] += chunk
            del streams[descriptor][_HEAD:-_TAIL]


def _signal(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
