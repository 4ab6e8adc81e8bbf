"""Removing from output what differs between any two runs, so that the rest can be compared."""

import re
from collections.abc import Iterable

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


def normalise(output: bytes, aliases: Iterable[tuple[bytes, bytes]]) -> bytes:
    """`output` with each alias replaced, and without timings, addresses and temporary paths."""
    for path, name in aliases:
        output = output.replace(path, name)
    for pattern, replacement in _PATTERNS:
        output = pattern.sub(replacement, output)
    return output
