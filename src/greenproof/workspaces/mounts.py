"""The mounts that keep a run's writes from the user's files."""

import os
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from greenproof.workspaces.base import Launch, Workspace
from greenproof.workspaces.bubblewrap import (
    READ_ONLY,
    REFUSED,
    WHOLE_MACHINE,
    can_overlay,
    emptied,
    program,
)
from greenproof.workspaces.files import remove
from greenproof.workspaces.home import throwaway_caches

_CACHE_VARIABLES = ("XDG_CACHE_HOME", "GOCACHE", "GOPATH", "CARGO_HOME", "UV_CACHE_DIR")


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
        covered = list(filter(can_overlay, _scratch_places()))
        for folder in covered:
            options += self._show(folder, folder, folder)
        own = (self._workspace.folder, self._workspace.folder.parent / "caches")
        for path in (*own, *self._workspace.template.outside_reports(), *_sockets_in(covered)):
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
            env = env | throwaway_caches(workspace.folder.parent / "caches", env)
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
        return self._workspace.remembers and path not in self._workspace.template.borrowed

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


def _scratch_places() -> list[Path]:
    """Where programs expect to be able to write."""
    named = (str(Path.home()), tempfile.gettempdir(), "/tmp", "/var/tmp")
    caches = filter(None, map(os.environ.get, _CACHE_VARIABLES))
    places = {Path(place).resolve() for place in (*named, *caches)} - {Path("/")}
    return sorted(place for place in places if not places.intersection(place.parents))


def _sockets_in(folders: Collection[Path]) -> Iterator[Path]:
    """A service cannot be reached through an overlay."""
    lines = Path("/proc/net/unix").read_bytes().splitlines()
    for path in {Path(os.fsdecode(line.split(maxsplit=7)[-1])) for line in lines}:
        if any(map(path.is_relative_to, folders)):
            yield path
