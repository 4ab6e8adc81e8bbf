"""A run's time limit, which stands still while the run is building.

How long a build takes depends on which cache we gave it, and says nothing about the tests.
"""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MOST_BUILDING = 30 * 60.0
_LOOKS = 20


def waits(seconds: float, group: int, builders: str) -> Iterator[float]:
    """How long to wait for a process group, again and again, until its time is up.

    `builders` is searched for in its command lines, one to a line, each without its folder.
    """
    left, to_build = seconds, MOST_BUILDING
    while left > 0:
        start = time.monotonic()
        yield min(left, max(seconds / _LOOKS, 0.1))
        is_building = to_build > 0 and re.search(builders, "\n".join(_commands(group)), re.M)
        if is_building:
            to_build -= time.monotonic() - start
        else:
            left -= time.monotonic() - start


def _commands(group: int) -> Iterator[str]:
    if not os.path.exists("/proc/self/cmdline"):
        listed = subprocess.run(["/bin/ps", "-Awwo", "pgid=,args="], capture_output=True).stdout
        yield from re.findall(rf"^ *{group} +(?:\S*/)?(.*)", os.fsdecode(listed), re.M)
        return
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if os.getpgid(int(pid)) == group:
                words = os.fsdecode(Path("/proc", pid, "cmdline").read_bytes()).split("\0")
                yield " ".join((os.path.basename(words[0]), *words[1:])).replace("\n", " ")
