"""A run's output: streamed to a log of limited size, and hashed if it is to be compared."""

from collections.abc import Collection, Sequence
from hashlib import sha256
from pathlib import Path

from greenproof.rules.check import Part
from greenproof.rules.normalise import normalise

# A longer log keeps its start and its end.
LOG_HEAD = 4 << 20
LOG_TAIL = 256 << 10
_EXCERPT = 4000
_LONGEST_LINE = 1 << 20


class Output:
    def __init__(
        self, log: Path, compared: Collection[Part], aliases: Sequence[tuple[bytes, bytes]]
    ) -> None:
        self.log = log
        self._file = log.open("wb")
        self._size = 0
        self._tail = bytearray()
        self._aliases = aliases
        self._digests = {part: sha256() for part in (Part.STDOUT, Part.STDERR) if part in compared}
        self._open_line = dict.fromkeys(self._digests, b"")

    def write(self, stream: Part, chunk: bytes) -> None:
        if self._size < LOG_HEAD:
            self._file.write(chunk[: LOG_HEAD - self._size])
        self._size += len(chunk)
        self._tail += chunk
        del self._tail[:-LOG_TAIL]
        if stream in self._digests:
            # Whole lines only, so that where the pipe happened to cut makes no difference.
            text = self._open_line[stream] + chunk
            cut = text.rfind(b"\n") + 1 or len(text) // _LONGEST_LINE * _LONGEST_LINE
            self._open_line[stream] = text[cut:]
            self._digests[stream].update(normalise(text[:cut], self._aliases))

    def close(self) -> None:
        with self._file:
            unwritten = self._size - LOG_HEAD
            if unwritten > LOG_TAIL:
                self._file.write(b"\n[greenproof left out %d bytes]\n" % (unwritten - LOG_TAIL))
            if unwritten > 0:
                self._file.write(self._tail[-unwritten:])
        for stream, digest in self._digests.items():
            digest.update(normalise(self._open_line[stream], self._aliases))

    @property
    def digests(self) -> dict[str, str]:
        return {stream.value: digest.hexdigest() for stream, digest in self._digests.items()}

    @property
    def excerpt(self) -> str:
        return self._tail[-_EXCERPT:].decode(errors="replace")
