"""Messages between the host and a worker: JSON, one a line, with bytes in it."""

import base64
import json
import zlib
from typing import Any

# A login script may print too, so our lines are marked.
MARK = b"@greenproof "
# In a variable's value, this stands for the value that the remote side has.
OWN_VALUE = "\x01"

Message = dict[str, Any]


def encode(message: Message) -> bytes:
    def pack(data: bytes) -> Message:
        return {"\0": base64.b64encode(zlib.compress(data, 1)).decode()}

    return MARK + json.dumps(message, default=pack).encode() + b"\n"


def decode(line: bytes) -> "Message | None":
    """None for a line that is not ours, or that was cut short."""

    def unpack(found: Message) -> object:
        return zlib.decompress(base64.b64decode(found["\0"])) if "\0" in found else found

    _, marked, text = line.partition(MARK)
    return dict(json.loads(text, object_hook=unpack)) if marked and line.endswith(b"\n") else None
