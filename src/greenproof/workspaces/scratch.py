"""The one temporary folder that holds all that a command makes."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from greenproof.workspaces.files import remove

# Short, since a check's temp folder lies inside and a socket's path has about 100 bytes.
_PREFIX = "gp-"
_LOCK = "greenproof.lock"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    _sweep(Path(tempfile.gettempdir()))
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with (folder / "locking").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Named only once held, so that no sweep finds it unlocked.
        (folder / "locking").rename(folder / _LOCK)
        try:
            yield folder
        finally:
            remove(folder)


def _sweep(temp: Path) -> None:
    """Remove the folders of greenproof processes that were killed before they could."""
    for path in temp.glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(OSError), path.open() as lock:
            if path.stat().st_uid == os.getuid():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove(path.parent)
