"""Ending what a run started, and nothing else."""

import os
import re
import signal
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

import psutil

from greenproof.engine.remote.processes import SECONDS_AFTER_SIGINT, SECONDS_AFTER_SIGTERM
from greenproof.engine.workspaces.watchdog import WATCHDOG
from greenproof.guest.plan import PROJECT_VARIABLE, RUN_VARIABLE

# Helpers such as multiprocessing's resource tracker exit just after their parent.
_SETTLE = 0.1
_SECONDS_TO_DIE = 2.0

Find = Callable[[], list[psutil.Process]]


def project_mark(root: Path) -> str:
    return sha256(bytes(root)).hexdigest()[:16]


def orphans(root: Path) -> list[int]:
    """The processes of this project's runs that outlived a greenproof which was killed."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            variables = process.environ()
            ours = variables.get(PROJECT_VARIABLE) == project_mark(root)
            # A run's folder lasts as long as its greenproof, or until the next one starts.
            if ours and not os.path.exists(variables.get(RUN_VARIABLE, "/")):
                found.append(process.pid)
    return found


def end_marked(marks: Collection[str], groups: Collection[int] = ()) -> None:
    """End what a greenproof, since killed, started in these groups, or marked at or under these."""
    prefixes = tuple(f"{mark}/" for mark in marks)

    def find() -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                ours = os.getpgid(process.pid) in groups or (
                    f"{process.environ().get(RUN_VARIABLE)}/".startswith(prefixes)
                )
                if ours and process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    _end(find(), find, groups, interrupt=True)


class Reaper:
    """A run's processes are those in its group, and daemons that left it but carry its mark."""

    def __init__(self, mark: str) -> None:
        self._mark = mark
        self._others = set(psutil.pids())

    def find(self, group: int) -> list[psutil.Process]:
        pids = set(psutil.pids())
        found = []
        for pid in pids - self._others:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                variables = {} if os.getpgid(pid) == group else process.environ()
                if os.getpgid(pid) == group or variables.get(RUN_VARIABLE) == self._mark:
                    pids.discard(pid)
                    if process.status() != psutil.STATUS_ZOMBIE:
                        found.append(process)
                elif not variables:
                    # In the middle of an exec, a process shows no environment. Look again later.
                    pids.discard(pid)
        self._others = pids
        return found

    def end(self, group: int, *, finished: bool, drain: Callable[[], None]) -> int:
        """End the run's processes, and return how many there were.

        A run that has not finished may tear down first, while `drain` takes its output.
        """
        find = partial(self.find, group)
        found = _wait(find, _SETTLE if finished else 0, drain)
        _end(found, find, [group], interrupt=not finished, drain=drain)
        return len(found)

    def terminate(self, group: int) -> None:
        """End processes that have nothing to tear down."""
        _end(self.find(group), partial(self.find, group), [group], interrupt=False)


def _end(
    found: list[psutil.Process],
    find: Find,
    groups: Collection[int],
    *,
    interrupt: bool,
    drain: Callable[[], None] = lambda: None,
) -> None:
    try:
        heeding = set(filter(_heeds_sigint, found if interrupt else ()))
        for seconds in SECONDS_AFTER_SIGINT:
            if heeding.intersection(found):
                _send(signal.SIGINT, found, groups)
                _wait(lambda: [p for p in find() if p in heeding], seconds, drain)
                found = find()
        _send(signal.SIGTERM, found, groups)
        found = found and _wait(find, SECONDS_AFTER_SIGTERM, drain)
    finally:
        deadline = time.monotonic() + _SECONDS_TO_DIE
        while found and time.monotonic() < deadline:
            _send(signal.SIGKILL, found, groups)
            time.sleep(0.005)
            found = find()


def _heeds_sigint(process: psutil.Process) -> bool:
    """A shell's background jobs do not, and would be waited for in vain. Only Linux tells."""
    with suppress(OSError):
        status = Path(f"/proc/{process.pid}/status").read_bytes()
        if ignored := re.search(rb"^SigIgn:\s*(\w+)", status, re.MULTILINE):
            return not int(ignored[1], 16) >> (signal.SIGINT - 1) & 1
    return True


def _send(number: int, found: list[psutil.Process], groups: Collection[int]) -> None:
    """Once to each process, since a second SIGINT would break off its teardown."""
    signalled = set()
    for process in found:
        with suppress(psutil.Error, OSError):
            if (group := os.getpgid(process.pid)) not in groups:
                process.send_signal(number)
            elif group not in signalled:
                signalled.add(group)
                os.killpg(group, number)


def _wait(find: Find, seconds: float, drain: Callable[[], None]) -> list[psutil.Process]:
    """Returns the processes that are still there."""
    deadline = time.monotonic() + seconds
    while (found := find()) and time.monotonic() < deadline and not WATCHDOG.is_due:
        drain()
        time.sleep(0.005)
    return found
