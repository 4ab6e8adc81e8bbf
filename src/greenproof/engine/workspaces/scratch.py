"""The one temporary folder that holds all that a command makes."""

import fcntl
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from greenproof.engine.workspaces.files import remove
from greenproof.engine.workspaces.watchdog import WATCHDOG, Kind

# Short, since a check's temp folder lies inside and a socket's path has about 100 bytes.
_PREFIX = "gp-"
_LOCK = "greenproof.lock"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    temp = Path(tempfile.gettempdir())
    # macOS's own temp folder would take up half of a socket's path.
    temp = Path("/tmp") if temp.is_relative_to("/var/folders") else temp
    _wait_for(_sweep, temp)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=temp)).resolve()
    with (folder / "locking").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Named only once held, so that no sweep finds it unlocked.
        (folder / "locking").rename(folder / _LOCK)
        try:
            WATCHDOG.add(Kind.FOLDER, str(folder))
            yield folder
        finally:
            _wait_for(remove, folder)
            if not folder.exists():
                WATCHDOG.discard(Kind.FOLDER, str(folder))


def _wait_for(removal: Callable[[Path], None], folder: Path) -> None:
    """Until it is done, or we are told to stop. What it fails to remove is tried again later."""

    def attempt() -> None:
        with suppress(OSError):
            removal(folder)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(0.2)
    while thread.is_alive() and not WATCHDOG.is_due:
        thread.join(0.05)


def _sweep(temp: Path) -> None:
    """Remove the folders of greenproof processes that were killed along with their watchdog."""
    for path in temp.glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(OSError), path.open() as lock:
            if path.stat().st_uid == os.getuid():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove(path.parent)
