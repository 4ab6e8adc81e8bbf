"""A process that cleans up after us if we cannot, as after `kill -9`.

It is a shell that waits on a pipe. If the pipe closes without a word from us, it starts
`engine/leftovers.py`, which reads from a nameless file what there is to end and to remove.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from typing import IO

from greenproof.guest.plan import PROJECT_VARIABLE, RUN_VARIABLE

# The list comes as its stdout, since a shell can only name descriptors below 10.
_SCRIPT = 'read -r dismissed || exec "$0" -P -m greenproof.engine.leftovers <&1 >/dev/null'


class Kind(Enum):
    # A process group.
    GROUP = "group"
    # The processes whose RUN_VARIABLE is this path, or one under it.
    MARK = "mark"
    # A mark that is also a folder to remove.
    FOLDER = "folder"


class Watchdog:
    """It runs only while there is something to watch. Any thread may call it."""

    def __init__(self) -> None:
        # On the monotonic clock: when to stop waiting for our own clean-up. Signals set it.
        self.takes_over_at = math.inf
        self._lock = threading.Lock()
        self._watched: list[tuple[str, str | int]] = []
        self._running: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self.takes_over_at

    def add(self, kind: Kind, name: str | int) -> None:
        with self._lock:
            self._watched.append((kind.value, name))
            self._publish()

    def discard(self, kind: Kind, name: str | int) -> None:
        with self._lock:
            self._watched.remove((kind.value, name))
            self._publish()

    @contextmanager
    def watching(self, kind: Kind, name: str | int) -> Iterator[None]:
        self.add(kind, name)
        try:
            yield
        finally:
            self.discard(kind, name)

    def _publish(self) -> None:
        process, listing = self._running = self._running or _start()
        # One write, so that a kill leaves a whole first line.
        os.pwrite(listing.fileno(), f"{json.dumps(self._watched)}\n".encode(), 0)
        if not self._watched:
            self._running = None
            process.communicate(b"\n")
            listing.close()


def _start() -> "tuple[subprocess.Popen[bytes], IO[bytes]]":
    listing = tempfile.TemporaryFile()  # noqa: SIM115
    # If we are another greenproof's check or agent, it must not end our watchdog along with us.
    env = {k: v for k, v in os.environ.items() if k not in (RUN_VARIABLE, PROJECT_VARIABLE)}
    process = subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT, sys.executable],
        cwd="/",
        env=env | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        stdin=subprocess.PIPE,
        stdout=listing,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    return process, listing


def read_watched(listing: IO[str]) -> dict[Kind, list[str]]:
    watched = json.loads(listing.readline())
    return {kind: [str(name) for of, name in watched if of == kind.value] for kind in Kind}


WATCHDOG = Watchdog()
