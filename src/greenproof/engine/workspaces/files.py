"""Copying and removing files that a check may have made awkward."""

import os
import shutil
import stat
from pathlib import Path


def copy_entry(source: str, target: str) -> None:
    """Copy one file or symlink, with its mode and time. Sockets and devices are passed over."""
    info = os.lstat(source)
    if stat.S_ISLNK(info.st_mode):
        os.symlink(os.readlink(source), target)
    elif stat.S_ISREG(info.st_mode):
        shutil.copyfile(source, target)
        os.chmod(target, stat.S_IMODE(info.st_mode))
        os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns))


def remove(path: str | Path) -> None:
    """Remove whatever is at `path`, read-only folders included. Symlinks are not followed."""
    try:
        mode = os.lstat(path).st_mode
    except FileNotFoundError:
        return
    if not stat.S_ISDIR(mode):
        os.unlink(path)
        return
    if mode & 0o700 != 0o700:
        os.chmod(path, 0o700)
    for name in os.listdir(path):
        remove(f"{path}/{name}")
    os.rmdir(path)


def drop_bytecode(source: str | Path) -> None:
    """Python takes an edit of the same size, made within the same second, for no edit at all."""
    path = Path(source)
    cache = path.parent / "__pycache__"
    if path.suffix == ".py" and cache.is_dir() and not cache.is_symlink():
        for name in os.listdir(cache):
            if name.startswith(f"{path.stem}."):
                remove(cache / name)
