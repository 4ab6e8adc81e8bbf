"""Telling the toolchains in a home folder from what is personal."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

TOOL_FOLDERS = frozenset(
    {".asdf", ".conda", ".nvm", ".rbenv", ".sdkman", ".tool-versions", ".volta", "go"}
    | {".python-version", ".local/bin", ".local/lib", ".local/share/uv", ".local/share/mise"}
)
# Toolchains and downloaded packages, without which nothing builds offline.
PACKAGE_STORES = frozenset({".cargo", ".rustup", ".pyenv", ".m2", ".gradle"})
# Folders that hold toolchains or other programs' settings among the rest.
_MIXED = (".config", ".local", ".local/share", "Library")
# Tools that stop when they cannot write to their cache, by its name in the usual cache folder.
_BUILD_CACHES = {
    "go-build": "GOCACHE",
    "npm": "npm_config_cache",
    "pip": "PIP_CACHE_DIR",
    "uv": "UV_CACHE_DIR",
}


def home_entries(home: Path, folder: str = "") -> list[str]:
    found = []
    for name in sorted(os.listdir(home / folder)):
        entry = os.path.join(folder, name)
        opens = entry in _MIXED and (home / entry).is_dir() and os.access(home / entry, os.R_OK)
        found += home_entries(home, entry) if opens else [entry]
    return found


def toolchain_entries() -> list[str]:
    return [name for name in sorted(TOOL_FOLDERS | PACKAGE_STORES) if (Path.home() / name).exists()]


def link_home(folder: Path, entries: Iterable[str]) -> None:
    """Make `folder` a home that holds these entries of the real one."""
    folder.mkdir(exist_ok=True)
    for entry in entries:
        (folder / entry).parent.mkdir(parents=True, exist_ok=True)
        (folder / entry).symlink_to(Path.home() / entry)


def throwaway_caches(folder: Path, builds: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Variables that move caches to these folders. What was downloaded can still be read."""
    folder.mkdir(exist_ok=True)
    usual = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for entry in usual.glob("*"):
        if entry.name not in _BUILD_CACHES:
            with suppress(FileExistsError):
                (folder / entry.name).symlink_to(entry)
    moved = {variable: str(builds / name) for name, variable in _BUILD_CACHES.items()}
    return moved | {"XDG_CACHE_HOME": str(folder)}
