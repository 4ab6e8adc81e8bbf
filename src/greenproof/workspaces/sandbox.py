"""The workspaces that bubblewrap starts: the snapshot at the project's own path.

The sandbox also has no network and no credentials. The rest of the machine stays as the user has
it, process ids included. Hiding more would hide the flakes that come from there.
"""

import os
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from greenproof.workspaces.base import Launch, Workspace
from greenproof.workspaces.bubblewrap import OWN_NETWORK, READ_ONLY, can_overlay, program
from greenproof.workspaces.copy import ApartCopy, CopyWorkspace
from greenproof.workspaces.credentials import SECRET_NAME, credential_paths
from greenproof.workspaces.files import remove
from greenproof.workspaces.landlock import has_landlock
from greenproof.workspaces.mounts import Mounts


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
        return {f"{p}/{entry.name}": entry for p in written for entry in layers[root / p].iterdir()}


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
    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        harmless = {name: value for name, value in env.items() if not SECRET_NAME.search(name)}
        return super().launch(command, harmless)

    def _surroundings(self) -> list[str]:
        return [*self._mounts.machine(), *OWN_NETWORK, *self._masks]

    @cached_property
    def _masks(self) -> list[str]:
        """Options that show each credential folder and file as empty."""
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
