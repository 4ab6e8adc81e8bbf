"""A kept copy of a folder, which can say what a run did to it and undo that."""

import ctypes
import os
import shutil
import stat
import struct
import sys
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from posixpath import basename, dirname, join

from greenproof.engine.workspaces.builds import Builds
from greenproof.engine.workspaces.files import copy_entry, drop_bytecode, remove

# MODIFY, ATTRIB, CLOSE_WRITE (which also covers writes through mmap), MOVED_*, CREATE, DELETE.
_EVENTS = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
OPENED = 0x20
_OVERFLOW = 0x4000
# IGNORED: the watch has ended, because its folder was removed.
_ENDED = 0x8000
_HEADER = struct.Struct("iIII")
_BYTECODE = "__pycache__"

Signature = tuple[int, ...]


class FolderWatch:
    """inotify. Where it is missing, refused or overrun, the answer is "look everywhere"."""

    def __init__(self, events: int = _EVENTS) -> None:
        self._events = events
        self._libc = ctypes.CDLL(None)
        # For each watch: the folder's path and its name.
        self._folders: dict[int, tuple[str, str]] = {}
        self._fd: int = -1
        if sys.platform == "linux":
            self._fd = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def add(self, path: str, name: str) -> None:
        if self._fd < 0:
            return
        handle = self._libc.inotify_add_watch(self._fd, os.fsencode(path), self._events)
        if handle < 0:
            self.close()
        self._folders.setdefault(handle, (path, name))

    def touched(self) -> set[str] | None:
        """The names of the folders with events since the last call; None if that is unknown."""
        if self._fd < 0:
            return None
        names: set[str] = set()
        ended: list[tuple[str, str]] = []
        complete = True
        while True:
            try:
                events = os.read(self._fd, 1 << 16)
            except BlockingIOError:
                break
            offset = 0
            while offset < len(events):
                handle, mask, _, length = _HEADER.unpack_from(events, offset)
                offset += _HEADER.size + length
                if mask & _OVERFLOW:
                    complete = False
                elif mask & _ENDED:
                    ended.append(self._folders.pop(handle))
                elif mask & self._events:
                    names.add(self._folders[handle][1])
        # A folder made in place of a removed one may get its inode number, and so pass for it.
        # After an overflow, any watch may have ended unseen.
        for path, name in ended if complete else [*ended, *self._folders.values()]:
            names.add(name)
            if os.path.isdir(path) and not os.path.islink(path):
                self.add(path, name)
        return names if complete else None

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1


def _signature(path: str) -> Signature | None:
    try:
        info = os.lstat(path)
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(info.st_mode):
        return (info.st_mode, info.st_ino)
    # No program can set the change time, so no edit can hide.
    return (info.st_mode, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)


class Mirror:
    """Paths are relative to the copy; "" is the copy itself."""

    def __init__(
        self,
        source: Path,
        target: Path,
        *,
        stand_ins: Mapping[str, Path],
        keep_bytecode: bool,
        builds: Builds | None = None,
    ) -> None:
        self._builds = builds or Builds()
        self._source, self._target = str(source), str(target)
        self._stand_ins = stand_ins
        self._keep_bytecode = keep_bytecode
        self._watch = FolderWatch()
        # For each folder as we made it: the signature of each entry.
        self._made: dict[str, dict[str, Signature | None]] = {}
        self._suspect: set[str] = set()
        self._top = self._make("")

    def changes(self) -> list[str]:
        """What was added, changed or removed. A folder stands for all that is in it."""
        if _signature(self._target) != self._top:
            return [""]
        touched = self._watch.touched()
        self._suspect.update(self._made if touched is None else touched)
        changed: set[str] = set()
        for folder in sorted(self._suspect):
            # Never look through a folder that was replaced: it may now be a link to anywhere.
            if folder in self._made and not _is_within(folder, changed):
                changed.update(self._changes_in(folder))
        self._suspect = set(map(dirname, changed))
        return sorted(changed)

    def restore(self, keep: Collection[str] = ()) -> None:
        for path in self.changes():
            if path in keep:
                continue
            folder, name = dirname(path), basename(path)
            remove(self._absolute(path))
            if not path:
                self._top = self._make("")
            elif name in self._made[folder]:
                self._made[folder][name] = self._make(path)
            if _BYTECODE not in self._made[folder]:
                drop_bytecode(self._absolute(path))
            if self._builds.folders:
                # With its old time, what was built in its place would pass for it.
                self.touch([path])

    def touch(self, paths: Collection[str]) -> None:
        """Give the present time to these files, and to all in these folders."""
        pending, now = list(paths), time.time()
        while pending:
            made = self._made.get(dirname(path := pending.pop()), {})
            if path in self._made:
                pending += (join(path, name) for name in self._made[path])
            elif (was := made.get(basename(path))) and stat.S_ISREG(was[0]):
                os.utime(self._absolute(path), (now, now))
                made[basename(path)] = _signature(self._absolute(path))

    def follow(self, paths: Collection[str]) -> None:
        """Take over these paths from the source, which has changed."""
        self.restore()
        for path in paths:
            if any(self._builds.holds(str(above)) for above in (path, *Path(path).parents)):
                continue
            while (folder := dirname(path)) and not (
                folder in self._made and _is_folder(self._origin(folder))
            ):
                path = folder
            remove(self._absolute(path))
            drop_bytecode(self._absolute(path))
            if path in self._made:
                self._made = {
                    f: made for f, made in self._made.items() if not _is_within(f, [path])
                }
            self._made[folder].pop(basename(path), None)
            if os.path.lexists(self._origin(path)):
                self._made[folder][basename(path)] = self._make(path)

    def close(self) -> None:
        self._watch.close()

    def _absolute(self, path: str) -> str:
        return f"{self._target}/{path}" if path else self._target

    def _changes_in(self, folder: str) -> list[str]:
        made, absolute = self._made[folder], self._absolute(folder)
        # Bytecode is a cache of sources that we know to be unchanged, and costly to make again.
        added = set(os.listdir(absolute)) - made.keys()
        if self._keep_bytecode:
            added.discard(_BYTECODE)
        altered = [name for name, was in made.items() if _signature(f"{absolute}/{name}") != was]
        paths = (join(folder, name) for name in (*added, *altered))
        return [path for path in paths if not self._builds.holds(path)]

    def _origin(self, path: str) -> str:
        for linked, stand_in in self._stand_ins.items():
            if path == linked or path.startswith(f"{linked}/"):
                return f"{stand_in}{path[len(linked) :]}"
        return f"{self._source}/{path}" if path else self._source

    def _make(self, path: str) -> Signature | None:
        source, target = self._origin(path), self._absolute(path)
        if self._builds.holds(path) and _is_folder(source):
            shutil.copytree(source, target, symlinks=True)
        elif stat.S_ISDIR(mode := os.lstat(source).st_mode):
            os.mkdir(target)
            os.chmod(target, stat.S_IMODE(mode) | 0o700)
            linked_here = {
                basename(linked) for linked in self._stand_ins if dirname(linked) == path
            }
            names = sorted({*os.listdir(source), *linked_here})
            self._made[path] = {name: self._make(join(path, name)) for name in names}
            self._watch.add(target, path)
        else:
            copy_entry(source, target)
        return _signature(target)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _is_within(path: str, folders: Collection[str]) -> bool:
    while path and path not in folders:
        path = dirname(path)
    return bool(path)
