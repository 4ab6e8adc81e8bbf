"""Ending what a run started, and nothing else."""

import os
import signal
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import psutil

from greenproof.guest.plan import PROJECT_VARIABLE, RUN_VARIABLE

# Helpers such as multiprocessing's resource tracker exit just after their parent.
_SETTLE = 0.1
_GRACE = 2.0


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


def end_marked(mark: str) -> None:
    """End the processes that a greenproof, since killed, started under this mark."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get(RUN_VARIABLE) == mark and process.pid != os.getpid():
                process.kill()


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

    def end(self, group: int, *, finished: bool) -> int:
        """End the run's processes, politely first. Returns how many there were."""
        found = self._wait(group, _SETTLE if finished else 0)
        count = len(found)
        for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
            if not found:
                break
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)
            for process in found:
                with suppress(psutil.Error, OSError):
                    if os.getpgid(process.pid) != group:
                        process.send_signal(number)
            found = self._wait(group, _GRACE)
        return count

    def _wait(self, group: int, seconds: float) -> list[psutil.Process]:
        deadline = time.monotonic() + seconds
        while (found := self.find(group)) and time.monotonic() < deadline:
            time.sleep(0.005)
        return found
