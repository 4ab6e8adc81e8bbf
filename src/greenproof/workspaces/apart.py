"""The workspaces of a second runner: no cache, home or temp folder in common with the first."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from greenproof.workspaces.base import Launch
from greenproof.workspaces.copy import CopyWorkspace
from greenproof.workspaces.files import remove
from greenproof.workspaces.home import link_home, toolchain_entries
from greenproof.workspaces.sandbox import SandboxWorkspace, borrow
from greenproof.workspaces.template import Template

_CACHE_VARIABLES = re.compile(
    r"XDG_\w+_(HOME|DIR)|CARGO_TARGET_DIR|GOCACHE|PYTHONPYCACHEPREFIX|HYPOTHESIS_STORAGE_DIRECTORY"
)


def _without_caches(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not _CACHE_VARIABLES.fullmatch(name)}


class ApartCopy(CopyWorkspace):
    """Where there is no sandbox. It still shares the network and the system's temp folder."""

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        home = self.temp.with_name("home")
        remove(home)
        link_home(home, toolchain_entries())
        return super().launch(command, _without_caches(env) | {"HOME": str(home)})


class SealedSandbox(SandboxWorkspace):
    """The machine is read-only, and its home, temp and socket folders are new in each run."""

    def __init__(self, template: Template, folder: Path, *, tools: Iterable[str]) -> None:
        """`tools` are programs and import paths that the check needs, wherever they lie."""
        super().__init__(template, folder, keep_bytecode=False)
        places = (Path.home(), tempfile.gettempdir(), "/tmp", "/var/tmp", "/var/cache", "/run")
        hidden = sorted({Path(p).resolve() for p in places if os.path.isdir(p)} - {Path("/")})
        self._seal = ["--ro-bind", "/", "/", "--dev", "/dev", "--unshare-net", "--unshare-ipc"]
        self._seal += [word for place in hidden for word in ("--tmpfs", str(place))]

        wanted = {Path.home() / entry for entry in toolchain_entries()}
        wanted |= {_installation(Path(p), hidden) for p in tools if os.path.isabs(p)}
        shown: list[Path] = []
        for path in sorted(wanted):
            known = any(map(path.is_relative_to, (*shown, template.root)))
            if not known and path.exists() and any(place in path.parents for place in hidden):
                shown.append(path)
                self._seal += borrow(path, path, writable=path.parent == Path.home())
        # The guest, this lane's files, and what --setup built.
        self._seal += ["--bind", str(folder.parent), str(folder.parent)]

    def _surroundings(self) -> list[str]:
        return self._seal

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        return super().launch(command, _without_caches(env))


def _installation(path: Path, hidden: list[Path]) -> Path:
    """The whole environment or prefix that `path` belongs to."""
    for folder in (path, *path.parents):
        if folder in hidden or folder.name == ".local":
            break
        if (folder / "pyvenv.cfg").exists() or all((folder / n).is_dir() for n in ("bin", "lib")):
            return folder
    return path
