"""Starting a command in its own process group, and reading its output until it is over."""

import os
import re
import select
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

from greenproof.engine.reaper import Reaper
from greenproof.engine.remote.processes import heeding_sigint, ignoring_new_events
from greenproof.engine.workspaces.base import Launch
from greenproof.engine.workspaces.watchdog import WATCHDOG, Kind
from greenproof.model.request import Part
from greenproof.model.secrets import Secrets, own_secrets

_VOLATILE = (
    (rb"\x1b\[[0-9;]*[A-Za-z]", b""),
    (rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?", b"<time>"),
    (rb" ?\(?\b\d{1,2}:\d\d:\d\d([.,]\d+)?\)?", b""),
    (rb"\b(\d{1,4}h ?)?\d{1,4}m ?(?=[\d.]{1,20}s\b)", b""),
    (rb"\b\d{1,12}(\.\d{1,12})? ?(ns|us|\xc2\xb5s|ms|s|secs?|seconds?|min)\b", b"<duration>"),
    (rb"\bduration_ms:? [\d.]+", b"<duration>"),
    # pytest shortens long lines with dots, wherever in an address that may fall.
    (rb"\b0x[0-9a-f]*\.\.\.([0-9a-f]*>)?|\.\.\.x?[0-9a-f]+>", b"<address>"),
    (rb"\b0x[0-9a-fA-F]{6,}\b", b"<address>"),
    (rb"\b(localhost|127\.0\.0\.1|\[::1\]):\d+", b"<address>"),
    (rb"(<tmp>|(?<![\w.-])(/private)?(/var/folders|/var/tmp|/tmp))/[^\s'\":,)]*", b"<tmp>"),
    (rb"\bseed[= ]\d+", b"<seed>"),
    # Rulers are padded to the terminal's width around text whose length varies.
    (rb"={3,}", b"==="),
)
_PATTERNS = [(re.compile(pattern), replacement) for pattern, replacement in _VOLATILE]
# A longer log keeps its start and its end.
LOG_HEAD = 4 << 20
LOG_TAIL = 256 << 10
_EXCERPT = 4000
_LONGEST_LINE = 1 << 20
_TICK = 0.02


def normalise(output: bytes, aliases: Iterable[tuple[bytes, bytes]]) -> bytes:
    """`output` with each alias replaced, and without timings, addresses and temporary paths."""
    for path, name in aliases:
        output = output.replace(path, name)
    for pattern, replacement in _PATTERNS:
        output = pattern.sub(replacement, output)
    return output


class Output:
    def __init__(
        self,
        log: Path,
        compared: Collection[Part],
        aliases: Sequence[tuple[bytes, bytes]],
        secrets: Secrets | None = None,
    ) -> None:
        self.log = log
        self._file = log.open("wb")
        self._size = 0
        self._tail = bytearray()
        self._aliases = aliases
        self._digests = {part: sha256() for part in (Part.STDOUT, Part.STDERR) if part in compared}
        self._secrets = secrets or own_secrets()
        self._open_line = {Part.STDOUT: b"", Part.STDERR: b""}

    def write(self, stream: Part, chunk: bytes) -> None:
        # Whole lines only, so that where the pipe happened to cut makes no difference.
        text = self._open_line[stream] + chunk
        cut = text.rfind(b"\n") + 1 or len(text) // _LONGEST_LINE * _LONGEST_LINE
        self._open_line[stream] = text[cut:]
        self._take(stream, text[:cut])

    def close(self) -> None:
        with self._file:
            while self._open_line:
                self._take(*self._open_line.popitem())
            unwritten = self._size - LOG_HEAD
            if unwritten > LOG_TAIL:
                self._file.write(b"\n[greenproof left out %d bytes]\n" % (unwritten - LOG_TAIL))
            if unwritten > 0:
                self._file.write(self._tail[-unwritten:])

    @property
    def digests(self) -> dict[str, str]:
        return {stream.value: digest.hexdigest() for stream, digest in self._digests.items()}

    @property
    def excerpt(self) -> str:
        rest = self._masked(b"".join(self._open_line.values()))
        return (self._tail + rest)[-_EXCERPT:].decode(errors="replace")

    def _take(self, stream: Part, lines: bytes) -> None:
        if stream in self._digests:
            self._digests[stream].update(normalise(lines, self._aliases))
        lines = self._masked(lines)
        if self._size < LOG_HEAD:
            self._file.write(lines[: LOG_HEAD - self._size])
        self._size += len(lines)
        self._tail += lines
        del self._tail[:-LOG_TAIL]

    def _masked(self, data: bytes) -> bytes:
        return os.fsencode(self._secrets.mask(os.fsdecode(data))) if self._secrets.found else data


class Cancelled(Exception):
    """The run was ended before its time, and says nothing about the check."""


def shell_exit_code(code: int) -> int:
    """Python gives death by signal n as -n; a shell and bubblewrap give 128 + n."""
    return 128 - code if code < 0 else code


class Process:
    def __init__(self, launch: Launch, pass_fds: Sequence[int] = ()) -> None:
        self._popen = launch.start(
            launch.argv,
            cwd=launch.cwd,
            env=launch.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=pass_fds,
            start_new_session=True,
            preexec_fn=heeding_sigint(),
        )
        assert self._popen.stdout and self._popen.stderr
        self.pid, self._env = self._popen.pid, launch.env
        WATCHDOG.add(Kind.GROUP, self.pid)
        self._pipes = (self._popen.stdout, self._popen.stderr)
        self._streams = {self._pipes[0].fileno(): Part.STDOUT, self._pipes[1].fileno(): Part.STDERR}

    @property
    def exit_code(self) -> int | None:
        code = self._popen.poll()
        return None if code is None else shell_exit_code(code)

    def follow(
        self,
        output: Output,
        deadline: float,
        cancel: threading.Event,
        *,
        until: int | None = None,
        on_tick: Callable[[], None] | None = None,
    ) -> bool:
        """Copy output until the process exits or `until` can be read; False at the deadline.

        The exit ends it, not the end of the pipes, which a grandchild may hold for ever.
        """
        while self.exit_code is None:
            if cancel.is_set():
                raise Cancelled
            if time.monotonic() > deadline:
                return False
            if on_tick:
                on_tick()
            if self._streams or until:
                if until in self._read(output, _TICK, until):
                    break
            else:
                with suppress(subprocess.TimeoutExpired):
                    self._popen.wait(_TICK)
        return True

    def end(self, reaper: Reaper, output: Output, *, finished: bool, group: int = 0) -> int:
        """End what is left of its group, or of a fork's. Returns how many processes that was."""
        drain = partial(self._drain, output)
        with nullcontext() if finished else ignoring_new_events(self._env):
            count = reaper.end(group or self.pid, finished=finished, drain=drain)
        drain()
        return count

    def _drain(self, output: Output) -> None:
        """Take what is in the pipes. Limited, in case something that we cannot end writes on."""
        for _ in range(64):
            if not self._read(output, 0):
                return

    def close(self) -> None:
        self._popen.kill()
        self._popen.wait()
        WATCHDOG.discard(Kind.GROUP, self.pid)
        for pipe in self._pipes:
            pipe.close()

    def _read(self, output: Output, seconds: float, also: int | None = None) -> list[int]:
        """Returns the descriptors that were ready."""
        poll = select.poll()
        for fd in filter(None, (*self._streams, also)):
            poll.register(fd, select.POLLIN)
        ready = [fd for fd, _ in poll.poll(seconds * 1000)]
        for fd in ready:
            if fd == also:
                continue
            if chunk := os.read(fd, 1 << 16):
                output.write(self._streams[fd], chunk)
            else:
                del self._streams[fd]
        return ready
