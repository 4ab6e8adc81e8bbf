"""The bubblewrap workspace: the snapshot at the original path, with no network and no credentials.

The rest of the machine stays as the user has it, process ids included. Hiding more would hide
the flakes that come from there.
"""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from greenproof.rules.halts import Failure, Reason
from greenproof.workspaces.base import Launch, Workspace
from greenproof.workspaces.credentials import SECRET_NAME, credential_paths

_BASE = ("--dev-bind", "/", "/", "--unshare-net", "--unshare-ipc")


@cache
def sandbox_problem() -> str | None:
    """Why this machine has no sandbox, found by trying one."""
    if sys.platform != "linux":
        return "it needs Linux"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    refusal = _try()
    return refusal and f"bubblewrap cannot start here ({refusal})"


def require_sandbox() -> None:
    if problem := sandbox_problem():
        raise Failure(
            Reason.ISOLATION_UNSATISFIABLE,
            f"There is no sandbox: {problem}.",
            "Install bubblewrap and allow user namespaces, or use --isolation copy.",
        )


@cache
def _can_overlay(folder: Path) -> bool:
    return folder.is_dir() and not _try("--overlay-src", str(folder), "--tmp-overlay", str(folder))


@cache
def _masks() -> list[str]:
    """Options that show each credential folder and file as empty."""
    empty = {True: ["--tmpfs"], False: ["--dev-bind", "/dev/null"]}
    return [word for path in credential_paths() for word in (*empty[path.is_dir()], str(path))]


def _try(*options: str) -> str | None:
    done = subprocess.run(
        ["bwrap", *_BASE, *options, "/bin/sh", "-c", ":"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    return (done.stderr.strip() or f"exit {done.returncode}") if done.returncode else None


def borrow(real: Path, seen_at: Path, *, writable: bool) -> list[str]:
    """Options that show `real` in a sandbox, and let no write reach it."""
    if writable and _can_overlay(real):
        return ["--overlay-src", str(real), "--tmp-overlay", str(seen_at)]
    return ["--ro-bind", str(real), str(seen_at)]


class SandboxWorkspace(Workspace):
    @property
    def seen_root(self) -> Path:
        return self.template.root

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        root = self.template.root
        argv = [shutil.which("bwrap") or "bwrap", *self._surroundings()]
        argv += ["--bind", str(self.files), str(root)]
        for path, real in self.template.lent.items():
            # Git never writes to borrowed objects, and a bind costs less than an overlay.
            argv += borrow(real, root / path, writable=real.name != "objects")
        argv += ["--chdir", str(root / self.template.subfolder), "/bin/sh", "-c", command]
        harmless = {name: value for name, value in env.items() if not SECRET_NAME.search(name)}
        return Launch(argv, self.files, self._with_own_folders(harmless))

    def _surroundings(self) -> list[str]:
        return [*_BASE, *_masks()]

    def _make_stand_in(self, real: Path, stand_in: Path) -> None:
        if real.is_dir():
            stand_in.mkdir()
        else:
            stand_in.touch()
