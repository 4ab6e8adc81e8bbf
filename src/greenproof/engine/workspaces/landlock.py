"""Denying a command's writes with Landlock, which needs neither root nor namespaces."""

import ctypes
import os
import re
import stat
import struct
import sys
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import Popen
from typing import Any

# What a program says when Landlock has stopped it.
REFUSED = re.compile(
    rb"[Pp]ermission denied|EACCES|readonly database|unable to open database"
    rb"|Operation not permitted|no new privileges"
)

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_SET_NO_NEW_PRIVS = 38
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
# Removing and making entries of each kind, and moving them between folders.
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))
_libc = ctypes.CDLL(None, use_errno=True)


@cache
def _version() -> int:
    return int(
        _libc.syscall(_CREATE_RULESET, None, 0, _ASK_VERSION) if sys.platform == "linux" else 0
    )


def has_landlock() -> bool:
    """Its first version forbids every move between folders, which few checks survive."""
    return _version() >= 2


def everything_but(protected: Collection[Path]) -> Iterator[Path]:
    """Landlock can only allow, so this names each neighbour on the way to a protected path.

    No new entry can then be made directly in the folders on that way.
    """
    on_the_way = {parent for path in protected for parent in path.parents}
    for folder in on_the_way:
        if not any(map(folder.is_relative_to, protected)):
            with suppress(OSError):
                yield from {*folder.iterdir()} - on_the_way - {*protected}


class WriteLimit:
    """Starts processes that can write only to `writable`, and to what lies below."""

    def __init__(self, writable: Iterable[Path]) -> None:
        to_files = _WRITE_FILE | (_TRUNCATE if _version() >= 3 else 0)
        to_folders = to_files | _CHANGE_FOLDER
        self._ruleset = _call(_CREATE_RULESET, struct.pack("Q", to_folders), 8, 0)
        for path in writable:
            with suppress(OSError):
                entry = os.open(path, getattr(os, "O_PATH") | os.O_NOFOLLOW)  # noqa: B009
                try:
                    rights = to_folders if stat.S_ISDIR(os.fstat(entry).st_mode) else to_files
                    _call(
                        _ADD_RULE,
                        self._ruleset,
                        _PATH_BENEATH,
                        struct.pack("=Qi", rights, entry),
                        0,
                    )
                finally:
                    os.close(entry)

    def start(self, *args: Any, **options: Any) -> "Popen[bytes]":
        """A limit binds one thread and its children for good, so each start gets a new thread."""

        def limited() -> "Popen[bytes]":
            _libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            _call(_RESTRICT_SELF, self._ruleset, 0)
            return Popen(*args, **options)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(limited).result()

    def close(self) -> None:
        os.close(self._ruleset)


def _call(number: int, *args: object) -> int:
    result: int = _libc.syscall(number, *args)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
