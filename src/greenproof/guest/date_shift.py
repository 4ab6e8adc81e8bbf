"""Shifting one Python's wall clock with time-machine. The monotonic clock stays real."""

import importlib
import os
import sys
import time
from functools import partial, update_wrapper
from importlib.util import find_spec

from . import plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def vary(offset: float) -> None:
    try:
        library = _time_machine()
    except (ImportError, SyntaxError, TypeError):
        # Another Python than ours. The self-test shows whether the check's own is one.
        return
    library.travel(time.time() + offset, tick=True).start()
    # Its clock starts to run at the first reading.
    time.time()
    for name in ("stat", "lstat", "fstat"):
        _shift_file_times(name, offset)


def _time_machine() -> "Any":
    if find_spec("time_machine"):
        return importlib.import_module("time_machine")
    # It would import these if it could, in every process, for features that we do not use.
    modules: dict[str, Any] = sys.modules
    blocked = [name for name in ("pytest", "dateutil") if name not in modules]
    modules.update(dict.fromkeys(blocked))
    sys.path.append(plan.current["own_packages"])
    try:
        return importlib.import_module("time_machine")
    finally:
        sys.path.pop()
        for name in blocked:
            del modules[name]


def _shift_file_times(name: str, offset: float) -> None:
    """The kernel dates new files by the real clock, which would make them look old."""
    real = getattr(os, name)
    # A partial does not turn into a method when a class keeps it, as a function would.
    shifted = update_wrapper(partial(_stat, real, offset, plan.current["real_start"]), real)
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if real in able:
            able.add(shifted)
    setattr(os, name, shifted)


def _stat(
    real: "Callable[..., os.stat_result]", offset: float, start: float, *args: "Any", **kw: "Any"
) -> os.stat_result:
    info = real(*args, **kw)
    if not start - 1 <= info.st_mtime <= time.time() - offset + 1:
        return info
    parts: Any = info.__reduce__()
    fields, extra = parts[1]
    for kind in ("a", "m", "c"):
        extra[f"st_{kind}time"] += offset
        extra[f"st_{kind}time_ns"] += int(offset * 1e9)
    return os.stat_result((*fields[:7], *(int(whole + offset) for whole in fields[7:])), extra)
