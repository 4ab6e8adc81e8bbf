"""Where in the project a test went wrong."""

from __future__ import annotations

import traceback
from types import TracebackType

from . import sides

_MOST_CALLERS = 4


def located(message: str, error: BaseException, trace: TracebackType | None) -> str:
    """The message after the line that raised it, and then the project's lines that led there."""
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(trace)]
    if not frames:
        return message
    own = [frame for frame in frames if sides.of_file(frame[0])[0] != sides.LIBRARY]
    # A library only makes an assertion on its caller's behalf.
    is_asserted = isinstance(error, AssertionError) or not isinstance(error, Exception)
    place = own[-1] if own and is_asserted else frames[-1]
    callers = own[: -1 if own[-1:] == [place] else None]
    shown = callers[:1] + callers[1:][1 - _MOST_CALLERS :]
    lines = (f"called from {path}:{line}" for path, line in reversed(shown))
    return "\n".join([f"{place[0]}:{place[1]}: {message[:1000]}", *lines])
