"""A sandbox with no cache, home or temp folder in common with this machine."""

import os
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from greenproof.workspaces.base import Launch
from greenproof.workspaces.bubblewrap import borrow
from greenproof.workspaces.copy import without_caches
from greenproof.workspaces.credentials import credential_paths
from greenproof.workspaces.home import toolchain_entries
from greenproof.workspaces.sandbox import InPlaceWorkspace
from greenproof.workspaces.template import Template


def seal(tools: Iterable[str], toolchains: Iterable[Path], project: Path) -> list[str]:
    """Options that make the machine read-only, and its home, temp and socket folders empty.

    `tools` are programs and import paths that stay in view, wherever they lie.
    """
    places = (Path.home(), tempfile.gettempdir(), "/tmp", "/var/tmp", "/var/cache", "/run")
    hidden = sorted({Path(p).resolve() for p in places if os.path.isdir(p)} - {Path("/")})
    options = ["--ro-bind", "/", "/", "--dev", "/dev", "--unshare-net", "--unshare-ipc"]
    options += [word for place in hidden for word in ("--tmpfs", str(place))]

    wanted = {*toolchains, *(_installation(Path(p), hidden) for p in tools if os.path.isabs(p))}
    covered = [project, *credential_paths()]
    for path in sorted(wanted):
        is_hidden = path not in hidden and any(place in path.parents for place in hidden)
        if is_hidden and path.exists() and not any(map(path.is_relative_to, covered)):
            covered.append(path)
            options += borrow(path, path, writable=path.parent == Path.home())
    return options


class SealedSandbox(InPlaceWorkspace):
    """It keeps the secret variables: nothing can leave it, and a test may need them."""

    def __init__(
        self, template: Template, folder: Path, *, tools: Iterable[str], copy: Collection[Path]
    ) -> None:
        super().__init__(template, folder, keep_bytecode=False, copy=copy)
        toolchains = (Path.home() / entry for entry in toolchain_entries())
        self._seal = seal(tools, toolchains, template.root)
        # The guest, this lane's files, and what --setup built.
        self._seal += ["--bind", str(folder.parent), str(folder.parent)]

    def _surroundings(self) -> list[str]:
        return self._seal

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        return super().launch(command, without_caches(env, self.temp.parent))


def _installation(path: Path, hidden: list[Path]) -> Path:
    """The whole environment or prefix that `path` belongs to."""
    for folder in (path, *path.parents):
        if folder in hidden or folder.name == ".local":
            break
        if (folder / "pyvenv.cfg").exists() or all((folder / n).is_dir() for n in ("bin", "lib")):
            return folder
    return path
