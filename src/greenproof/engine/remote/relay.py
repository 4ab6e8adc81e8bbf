"""Lives in a Dask worker, and passes lines to a worker of ours that it starts.

Ours is a process apart, so it needs nothing of the cluster's Python and ends with it.
"""

import contextlib
import subprocess
import threading
import time

# The host renews this, so a worker whose host was killed does not stay for ever.
LEASE_SECONDS = 120


class Relay:
    def __init__(self, argv: list[str], boot_line: bytes) -> None:
        self._process = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self._replies: dict[bytes, bytes] = {}
        self._changed, self._writing = threading.Condition(), threading.Lock()
        self._ended = False
        self.renew()
        self.tell(boot_line)
        for job in (self._read, self._expire):
            threading.Thread(target=job, daemon=True).start()

    def renew(self) -> None:
        self._renewed = time.monotonic()

    def tell(self, line: bytes) -> None:
        assert self._process.stdin
        with self._writing, contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def exchange(self, requests: list[bytes]) -> list[bytes]:
        """One after another, since a task has one of the Dask worker's threads."""
        replies = []
        for request in requests:
            key = _key(request)
            self.tell(request)
            with self._changed:
                while not (self._ended or key in self._replies):
                    self._changed.wait()
                replies.append(self._replies.pop(key, b""))
        return replies

    def close(self) -> None:
        assert self._process.stdin
        with self._writing, contextlib.suppress(OSError):
            self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(10)

    def _read(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            with self._changed:
                self._replies[_key(line)] = line
                self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _expire(self) -> None:
        while not self._ended and time.monotonic() < self._renewed + LEASE_SECONDS:
            time.sleep(1)
        self.close()


def _key(line: bytes) -> bytes:
    """A request and its reply both start with their id."""
    return line[:64].partition(b",")[0]
