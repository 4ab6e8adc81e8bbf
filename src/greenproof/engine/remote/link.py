"""A connection to a worker, and starting one at the end of any pipe."""

import base64
import io
import itertools
import os
import subprocess
import tempfile
import threading
import zipfile
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from greenproof.engine import remote
from greenproof.engine.remote.wire import Message, decode, encode

Step = tuple[Any, ...]
# The first line on its stdin is the worker's source.
START = ("python3", "-I", "-c", "import sys; exec(sys.stdin.buffer.readline())")

_BOOT = """
import base64, os, sys, tempfile
if sys.version_info < (3, 10):
    sys.exit("python3 is older than 3.10")
folder = {folder!r} or tempfile.mkdtemp(prefix="gp-remote-")
os.makedirs(folder, exist_ok=True)
with open(folder + "/worker.zip", "wb") as file:
    file.write(base64.b64decode({code!r}))
sys.path.insert(0, folder + "/worker.zip")
from greenproof.engine.remote.worker import serve
serve(folder, keep=bool({folder!r}))
"""


class Lost(Exception):
    """The worker is gone. What it was running has no outcome."""


class Link(Protocol):
    # How many runs, its own included, a reply may have to wait for.
    queue_length: int

    def send(self, lane: str, steps: Sequence[Step]) -> Future[Message]:
        """The reply, or `Lost`."""

    def close(self) -> None: ...


@cache
def boot_line(folder: str = "") -> bytes:
    """With `folder`, the worker lives there and leaves it behind."""
    code, package = io.BytesIO(), Path(remote.__file__).parents[2]
    with zipfile.ZipFile(code, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("greenproof/__init__.py", "")
        for name in remote.SHIPPED:
            archive.writestr(f"greenproof/{name}", (package / name).read_bytes())
    source = _BOOT.format(folder=folder, code=base64.b64encode(code.getvalue()))
    return f"exec({source!r})\n".encode()


class PipeLink:
    """Through a program that passes its stdin and stdout on to `START`, as ssh does."""

    queue_length = 1

    def __init__(self, argv: Sequence[str], folder: str = "") -> None:
        self._said = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._said,
            start_new_session=True,
        )
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[Message]] = {}
        self._lost: Lost | None = None
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self._write(boot_line(folder))

    def send(self, lane: str, steps: Sequence[Step]) -> Future[Message]:
        reply: Future[Message] = Future()
        number = next(self._numbers)
        with self._lock:
            if self._lost:
                reply.set_exception(self._lost)
                return reply
            self._waiting[number] = reply
        self._write(encode({"id": number, "lane": lane, "steps": steps}))
        return reply

    def close(self) -> None:
        """The end of its input tells the worker to clean up."""
        assert self._process.stdin
        if self._writing.acquire(timeout=1):
            with suppress(OSError):
                self._process.stdin.close()
            self._writing.release()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        self._process.kill()
        self._reader.join(1)

    def _write(self, data: bytes) -> None:
        assert self._process.stdin
        # The reader finds out why.
        with self._writing, suppress(OSError, ValueError):
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines, suppress(ValueError):
            for reply in filter(None, map(decode, lines)):
                self._waiting.pop(reply["id"]).set_result(reply)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        with self._said as said, self._lock:
            said.seek(max(0, said.seek(0, os.SEEK_END) - 2000))
            self._lost = Lost(said.read().decode(errors="replace").strip())
            for waiting in self._waiting.values():
                waiting.set_exception(self._lost)
