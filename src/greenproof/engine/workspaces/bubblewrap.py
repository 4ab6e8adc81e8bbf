"""What bubblewrap can do on this machine, found by trying."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from greenproof.model.errors import GreenproofError, Reason

WHOLE_MACHINE = ("--dev-bind", "/", "/")
READ_ONLY = ("--ro-bind", "/", "/", "--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc")
OWN_NETWORK = ("--unshare-net", "--unshare-ipc")
# What a program says when a read-only mount has stopped it.
REFUSED = re.compile(
    rb"[Rr]ead-only file system|EROFS|readonly database|unable to open database"
    # Node's recursive mkdir reports the refusal as a missing folder.
    rb"|no such file or directory, mkdir '[^'\n]*node_modules/"
)
# What one says when it minds the namespace itself: sudo, ssh, podman, or a move between mounts.
NAMESPACE_TROUBLE = re.compile(
    r"no new privileges|must be owned by uid 0|Bad owner or permissions|newuidmap"
    r"|[Cc]ross-device link|EXDEV"
)


@cache
def sandbox_problem() -> str | None:
    """Why this machine has no sandbox."""
    if sys.platform != "linux":
        return "it needs Linux"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    refusal = _try(*OWN_NETWORK)
    return refusal and f"bubblewrap cannot start here ({refusal})"


def require_sandbox() -> None:
    if problem := sandbox_problem():
        raise GreenproofError(
            Reason.ISOLATION_UNSATISFIABLE,
            f"There is no sandbox: {problem}.",
            "Install bubblewrap and allow user namespaces, or use --isolation copy.",
        )


@cache
def program() -> str:
    return shutil.which("bwrap") or "bwrap"


@cache
def can_overlay(folder: Path) -> bool:
    # An overlay would hide what is mounted below the folder.
    mounts = (line.split()[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    below = bytes(folder).replace(b" ", rb"\040") + b"/"
    if not folder.is_dir() or any(mount.startswith(below) for mount in mounts):
        return False
    return not _try("--overlay-src", str(folder), "--tmp-overlay", str(folder))


def borrow(real: Path, seen_at: Path, *, writable: bool) -> list[str]:
    """Options that show `real` in a sandbox, and let no write reach it."""
    if writable and can_overlay(real):
        return ["--overlay-src", str(real), "--tmp-overlay", str(seen_at)]
    return ["--ro-bind", str(real), str(seen_at)]


def _try(*options: str) -> str | None:
    with subprocess.Popen(
        [program(), *WHOLE_MACHINE, *options, "/bin/sh", "-c", ":"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as probe:
        try:
            said = probe.communicate()[1]
        except BaseException:
            # Its child would wait for ever on a parent that alone was ended.
            with suppress(ProcessLookupError):
                os.killpg(probe.pid, signal.SIGKILL)
            raise
    return (said.strip() or f"exit {probe.returncode}") if probe.returncode else None


def emptied(folders: Iterable[Path]) -> list[str]:
    return [word for folder in folders for word in ("--tmpfs", str(folder))]
