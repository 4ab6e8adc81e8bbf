"""The workspaces that bubblewrap starts: the snapshot at the project's own path.

The sandbox also has no network and no credentials. The rest of the machine stays as the user has
it, process ids included. Hiding more would hide the flakes that come from there.
"""

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from greenproof.engine.workspaces.base import Launch, Workspace
from greenproof.engine.workspaces.bubblewrap import (
    OWN_NETWORK,
    READ_ONLY,
    REFUSED,
    WHOLE_MACHINE,
    can_overlay,
    emptied,
    program,
)
from greenproof.engine.workspaces.copy import ApartCopy, CopyWorkspace
from greenproof.engine.workspaces.files import remove
from greenproof.engine.workspaces.home import throwaway_caches
from greenproof.engine.workspaces.landlock import has_landlock

_CACHE_VARIABLES = ("XDG_CACHE_HOME", "GOCACHE", "GOPATH", "CARGO_HOME", "UV_CACHE_DIR")
_IN_HOME = (
    ".aws",
    ".azure",
    ".claude",
    ".claude.json",
    ".codex",
    ".config/gcloud",
    ".config/gh",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh",
)
SECRET_NAME = re.compile(
    r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|APIKEY|(API|ACCESS|PRIVATE)_KEY)(_|$)"
    r"|^(PGPASSWORD|SSH_AUTH_SOCK)$",
    re.IGNORECASE,
)


class Mounts:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._layers: dict[Path, Path] = {}

    def layers(self) -> dict[Path, Path]:
        return {path: layer for path, layer in self._layers.items() if any(layer.iterdir())}

    def drop_writes(self) -> None:
        for path, layer in self.layers().items():
            if not self._is_remembered(path):
                remove(layer)
                layer.mkdir()

    def machine(self) -> list[str]:
        """The start of the options: all that is not the project's."""
        if not self._workspace.confined:
            return [*WHOLE_MACHINE]
        options = [*READ_ONLY, "--tmpfs", "/dev/shm"]
        covered = list(filter(can_overlay, _scratch_places(self._workspace.template.root)))
        for folder in covered:
            options += self._show(folder, folder, folder)
        own = (self._workspace.folder, self._workspace.caches, self._workspace.build_caches)
        # A socket cannot be reached through an overlay.
        sockets = (os.path.realpath(s) for s in self._workspace.disposable if s.startswith("/"))
        for path in (*own, *self._workspace.template.outside_reports(), *sockets):
            options += ["--bind-try", str(path), str(path)]
        return options

    def borrowed(self, *, in_place: bool) -> list[str]:
        workspace, options = self._workspace, []
        for path, real in workspace.template.borrowed.items():
            if path not in workspace.copies:
                options += self._show(path, real, path if in_place else real)
            elif in_place and path in workspace.template.outside:
                options += ["--bind", str(workspace.copies[path]), str(path)]
        return options

    def launch(self, options: list[str], command: str, env: dict[str, str]) -> Launch:
        workspace = self._workspace
        if workspace.confined and not can_overlay(Path.home().resolve()):
            env = env | throwaway_caches(workspace.caches, workspace.build_caches, env)
        workdir = workspace.seen_root / workspace.template.subfolder
        options = [*options, *emptied(workspace.template.hidden)]
        argv = [program(), *options, "--chdir", str(workdir), "/bin/sh", "-c", command]
        linked = (
            real
            for path, real in workspace.template.borrowed.items()
            if path not in workspace.copies
        )
        refuses = workspace.confined or not all(map(can_overlay, linked))
        return Launch(argv, workspace.files, env, refused=REFUSED if refuses else None)

    def _is_remembered(self, path: Path) -> bool:
        template = self._workspace.template
        is_build = any(path == template.root / folder for folder in template.builds.folders)
        return is_build or (self._workspace.remembers and path not in template.borrowed)

    def _show(self, path: Path, real: Path, seen_at: Path) -> list[str]:
        if not can_overlay(real):
            return ["--ro-bind", str(real), str(seen_at)]
        options = ["--overlay-src", str(real)]
        # One layer may not lie inside another.
        if (set_up := self._workspace.template.layers.get(path)) and real not in set_up.parents:
            options += ["--overlay-src", str(set_up)]
        if not (self._workspace.keeps_writes or self._is_remembered(path)):
            return [*options, "--tmp-overlay", str(seen_at)]
        if path not in self._layers:
            self._layers[path] = self._workspace.folder / "layers" / str(len(self._layers))
            self._layers[path].mkdir(parents=True)
            self._layers[path].with_suffix(".work").mkdir()
        layer = self._layers[path]
        return [*options, "--overlay", str(layer), str(layer.with_suffix(".work")), str(seen_at)]


class _Mounted(Workspace):
    @cached_property
    def _mounts(self) -> Mounts:
        return Mounts(self)

    @staticmethod
    def read_only(argv: list[str]) -> Launch:
        return Launch([program(), *READ_ONLY, *argv], Path("/"), dict(os.environ))

    def layers(self) -> dict[Path, Path]:
        return self._mounts.layers()

    def prepare(self, confined: bool, keeps_writes: bool, remembers: bool) -> None:
        super().prepare(confined, keeps_writes, remembers)
        self._mounts.drop_writes()

    def leftovers(self) -> list[str]:
        return [*super().leftovers(), *self._in_layers()]

    def reset(self, keep: Collection[str] = ()) -> None:
        super().reset(keep)
        for path, entry in self._in_layers().items():
            if path not in keep:
                remove(entry)

    def _in_layers(self) -> dict[str, Path]:
        """What was written over linked folders, by its path from the root."""
        layers, root = self.layers(), self.template.root
        written = (path for path in self.template.linked if root / path in layers)
        found = {
            f"{p}/{entry.name}": entry for p in written for entry in layers[root / p].iterdir()
        }
        return {path: at for path, at in found.items() if not self.template.builds.holds(path)}


class InPlaceWorkspace(_Mounted):
    """As near to a plain run as can be, without writing to the user's files."""

    @property
    def seen_root(self) -> Path:
        return self.template.root

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        root = self.template.root
        options = [*self._surroundings(), "--bind", str(self.files), str(root)]
        for path, real in self.template.git_objects.items():
            options += ["--ro-bind", str(real), str(root / path)]
        options += self._mounts.borrowed(in_place=True)
        return self._mounts.launch(options, command, self._with_own_folders(env))

    def _surroundings(self) -> list[str]:
        return self._mounts.machine()

    def _choose_copies(self, wanted: Collection[Path]) -> Collection[Path]:
        return [path for path in wanted if not can_overlay(self.template.borrowed[path])]


class SandboxWorkspace(InPlaceWorkspace):
    boxed = True

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        harmless = {name: value for name, value in env.items() if not SECRET_NAME.search(name)}
        return super().launch(command, harmless)

    def _surroundings(self) -> list[str]:
        return [*self._mounts.machine(), *OWN_NETWORK, *self._masks]

    @property
    def _masks(self) -> list[str]:
        """Options that show each credential folder and file as empty. An agent may make one."""
        empty = {True: ["--tmpfs"], False: ["--dev-bind", "/dev/null"]}
        return [word for path in credential_paths() for word in (*empty[path.is_dir()], str(path))]


class MountedCopy(_Mounted, CopyWorkspace):
    """A copy that uses bubblewrap to confine a run, since writes can then succeed and vanish."""

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        if not (self.confined or self.template.layers or (self._linked and not has_landlock())):
            return super().launch(command, env)
        options = [*self._mounts.machine(), *self._mounts.borrowed(in_place=False)]
        return self._mounts.launch(options, self._relocate(command), self._variables(env))

    def _can_guard(self) -> bool:
        return True


class MountedApartCopy(MountedCopy, ApartCopy):
    pass


def _scratch_places(root: Path) -> list[Path]:
    """Where programs expect to be able to write."""
    named = (str(Path.home()), tempfile.gettempdir(), "/tmp", "/var/tmp")
    caches = filter(None, map(os.environ.get, _CACHE_VARIABLES))
    # Vite bundles its config into the nearest.
    packages = filter(os.path.isdir, (f"{folder}/node_modules" for folder in root.parents))
    places = {Path(place).resolve() for place in (*named, *caches, *packages)} - {Path("/")}
    return sorted(place for place in places if not places.intersection(place.parents))


def credential_paths() -> list[Path]:
    """Those that exist on this machine."""
    return [path.resolve() for name in _IN_HOME if (path := Path.home() / name).exists()]
