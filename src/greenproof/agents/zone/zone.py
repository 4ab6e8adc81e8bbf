"""The sandbox around an isolated agent."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from greenproof.agents.zone import entry
from greenproof.agents.zone.clone import Clone
from greenproof.agents.zone.proxy import require_proxy
from greenproof.engine.second_runner import seal
from greenproof.engine.workspaces.base import Launch
from greenproof.engine.workspaces.bubblewrap import borrow, emptied, sandbox_problem
from greenproof.engine.workspaces.home import TOOL_FOLDERS
from greenproof.engine.workspaces.sandbox import credential_paths
from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.toolchains.known import started_by

FEEDBACK = "/run/greenproof/feedback.md"
_HOME = "/run/greenproof/home"
# Shorter values would blank out ordinary words.
_SHORTEST_KEY = 6
# Without processes, users or powers in common, the agent cannot look into ours or undo a mount.
_APART = (
    "--unshare-all",
    "--proc",
    "/proc",
    "--cap-drop",
    "ALL",
    "--die-with-parent",
    "--new-session",
)


@dataclass(frozen=True, kw_only=True)
class Zone:
    egress: tuple[str, ...]
    keys: Mapping[str, str] = field(repr=False)
    hidden: tuple[Path, ...] = ()

    @property
    def secrets(self) -> list[bytes]:
        values = (os.fsencode(value) for value in self.keys.values() if len(value) >= _SHORTEST_KEY)
        return sorted(values, key=len, reverse=True)

    def require(self, root: Path) -> None:
        if problem := sandbox_problem():
            raise GreenproofError(
                Reason.ISOLATION_UNSATISFIABLE,
                f"--isolate needs a sandbox, and there is none: {problem}.",
                "Install bubblewrap and allow user namespaces.",
            )
        if inside := [path for path in credential_paths() if path.is_relative_to(root)]:
            raise GreenproofError(
                Reason.CREDENTIAL_SCOPE_INVALID,
                f"The agent's sandbox would expose {inside[0]}.",
                "Run from the project's own folder.",
            )
        if self.egress:
            require_proxy()

    def launch(
        self,
        command: str,
        clone: Clone,
        workdir: Path,
        variables: Mapping[str, str],
        feedback: Path,
        proxy_end: int | None,
    ) -> Launch:
        search_path = os.environ.get("PATH", os.defpath)
        programs = filter(None, map(shutil.which, started_by(command)))
        tools = [*search_path.split(":"), *map(os.path.realpath, programs), sys.base_prefix]
        # Package stores are left out, since their folders hold registry tokens too.
        toolchains = {name: Path.home() / name for name in (*TOOL_FOLDERS, ".pyenv", ".rustup")}
        argv = [
            shutil.which("bwrap") or "bwrap",
            *seal(tools, toolchains.values(), clone.root),
            *emptied(self.hidden),
            *_APART,
        ]
        argv += ["--dir", _HOME, "--ro-bind", str(feedback), FEEDBACK]
        argv += ["--bind", str(clone.files), str(clone.root)]
        for path, real in clone.linked.items():
            argv += borrow(real, clone.root / path, writable=real.name != "objects")
        argv += ["--chdir", str(workdir)]

        env = {"PATH": search_path, "HOME": _HOME, "LANG": "C.UTF-8", **variables, **self.keys}
        for name, folder in (("PYENV_ROOT", ".pyenv"), ("RUSTUP_HOME", ".rustup")):
            env |= {name: str(toolchains[folder])} if toolchains[folder].exists() else {}
        if proxy_end is None:
            return Launch([*argv, "/bin/sh", "-c", command], clone.files, env)
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
            env[name] = f"http://127.0.0.1:{entry.PORT}"
        python = [
            os.path.realpath(sys.executable),
            "-I",
            "-S",
            "-c",
            Path(entry.__file__).read_text(),
        ]
        return Launch([*argv, *python, str(proxy_end), command], clone.files, env)


def take_keys(names: list[str], stored: Sequence[str]) -> dict[str, str]:
    """Out of our own environment, so that no check gets them. `stored` goes into a receipt."""
    keys = {}
    for name in dict.fromkeys(names):
        if name not in os.environ:
            # It is not repeated, in case it is the key itself.
            raise UsageError(
                "--key-env names a variable that is not set.", "Give its name alone, and export it."
            )
        keys[name] = os.environ[name] if name in ("PATH", "HOME") else os.environ.pop(name)
        if len(keys[name]) >= _SHORTEST_KEY and any(keys[name] in text for text in stored):
            raise UsageError(
                f"The value of {name} is in a command or a flag, where others could read it.",
                "Put --exec in single quotes, so that the variable is expanded inside the sandbox.",
            )
    return keys
