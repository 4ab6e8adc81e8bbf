"""The portable workspace: a plain folder at another path."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from greenproof.workspaces.base import Launch, Workspace
from greenproof.workspaces.files import remove
from greenproof.workspaces.home import link_home, toolchain_entries

_CACHE_VARIABLES = re.compile(
    r"XDG_\w+_(HOME|DIR)|CARGO_TARGET_DIR|GOCACHE|PYTHONPYCACHEPREFIX|HYPOTHESIS_STORAGE_DIRECTORY"
)


class CopyWorkspace(Workspace):
    @property
    def seen_root(self) -> Path:
        return self.files

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        moved = {name: self._relocate(value) for name, value in env.items()}
        if any((real / "pyvenv.cfg").exists() for real in self.template.lent.values()):
            # `uv run` would point the user's own environment at this copy.
            moved["UV_NO_SYNC"] = "1"
        argv = ["/bin/sh", "-c", self._relocate(command)]
        return Launch(argv, self.workdir, self._with_own_folders(moved))

    def _relocate(self, text: str) -> str:
        """`text` with each path into the original tree leading here instead."""
        return self._original_paths.sub(lambda _: str(self.files), text)

    @cached_property
    def _original_paths(self) -> re.Pattern[str]:
        end = r"(?![^/:\s'\";)])"
        root = self.template.root
        in_place = (path for path, real in self.template.lent.items() if real == root / path)
        lent = "".join(f"(?!/{re.escape(path)}{end})" for path in in_place)
        return re.compile(rf"(?<![\w/.~-]){re.escape(str(root))}{end}{lent}")

    def _make_stand_in(self, real: Path, stand_in: Path) -> None:
        if real.name == "node_modules":
            _link_packages(real, stand_in)
        else:
            stand_in.symlink_to(real)


def without_caches(env: Mapping[str, str], lane: Path) -> dict[str, str]:
    kept = {name: value for name, value in env.items() if not _CACHE_VARIABLES.fullmatch(name)}
    # Go would compile its whole library in each run. This cache is the runner's own.
    return kept | {"GOCACHE": str(lane.parent / "go-cache")}


class ApartCopy(CopyWorkspace):
    """With a new home for each run. It still shares the network and the system's /tmp."""

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        home = self.temp.with_name("home")
        remove(home)
        link_home(home, toolchain_entries())
        return super().launch(command, without_caches(env, self.temp.parent) | {"HOME": str(home)})


def _link_packages(real: Path, stand_in: Path) -> None:
    """Link package by package, so that a monorepo's own packages resolve into the copy."""
    stand_in.mkdir()
    for entry in real.iterdir():
        if entry.is_symlink():
            (stand_in / entry.name).symlink_to(os.readlink(entry))
        elif entry.is_dir() and (entry.name.startswith("@") or entry.name == ".bin"):
            _link_packages(entry, stand_in / entry.name)
        elif not entry.name.startswith((".cache", ".vite")):
            (stand_in / entry.name).symlink_to(entry)
