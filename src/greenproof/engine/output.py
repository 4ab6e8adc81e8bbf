"""A run's output: masked, streamed to a log of limited size, and hashed if it is compared."""

import os
from collections.abc import Collection, Sequence
from hashlib import sha256
from pathlib import Path

from greenproof.rules.check import Part
from greenproof.rules.normalise import normalise
from greenproof.rules.secrets import Secrets, own_secrets

# A longer log keeps its start and its end.
LOG_HEAD = 4 << 20
LOG_TAIL = 256 << 10
_EXCERPT = 4000
_LONGEST_LINE = 1 << 20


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
