"""The portable workspace: a plain folder at another path.

What it borrows is linked, and Landlock keeps writes from it. Without Landlock it is copied.
"""

import os
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from greenproof.engine.workspaces.base import Launch, Workspace
from greenproof.engine.workspaces.files import copy_entry, remove
from greenproof.engine.workspaces.home import link_home, throwaway_caches, toolchain_entries
from greenproof.engine.workspaces.landlock import REFUSED, WriteLimit, everything_but, has_landlock
from greenproof.engine.workspaces.services import sandbox_exec

_CACHE_VARIABLES = re.compile(
    r"XDG_\w+_(HOME|DIR)|CARGO_TARGET_DIR|GOCACHE|PYTHONPYCACHEPREFIX|HYPOTHESIS_STORAGE_DIRECTORY"
)
_DEVICES = (Path("/dev"), Path("/proc"))
MAX_PRIVATE_BYTES = 8 << 30
_LARGEST_SCRIPT = 1 << 20


class CopyWorkspace(Workspace):
    @property
    def seen_root(self) -> Path:
        return self.files

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        argv, env = ["/bin/sh", "-c", self._relocate(command)], self._variables(env)
        if self.confined:
            env |= throwaway_caches(self.caches, self.build_caches, env)
        if self.confined and sys.platform == "darwin":
            argv = [*sandbox_exec(self._writable, self.disposable), *argv]
            return Launch(argv, self.workdir, env, refused=REFUSED)
        if not (self.confined or self._linked) or not has_landlock():
            return Launch(argv, self.workdir, env)
        limit = self._to_workspace if self.confined else self._from_linked
        return Launch(argv, self.workdir, env, limit.start, REFUSED)

    @staticmethod
    def read_only(argv: list[str]) -> Launch:
        if sys.platform == "darwin":
            return Launch([*sandbox_exec(_DEVICES, ()), *argv], Path("/"), dict(os.environ))
        if not has_landlock():
            raise OSError("neither bubblewrap nor Landlock works")
        return Launch(argv, Path("/"), dict(os.environ), WriteLimit(_DEVICES).start)

    def close(self) -> None:
        super().close()
        for value in vars(self).values():
            if isinstance(value, WriteLimit):
                value.close()

    @cached_property
    def _linked(self) -> list[Path]:
        return [real for path, real in self.template.borrowed.items() if path not in self.copies]

    @cached_property
    def _from_linked(self) -> WriteLimit:
        return WriteLimit([self.folder, *everything_but(self._linked)])

    @cached_property
    def _to_workspace(self) -> WriteLimit:
        return WriteLimit(self._writable)

    @property
    def _writable(self) -> list[Path]:
        own = (self.folder, self.caches, self.build_caches)
        return [*own, *_DEVICES, *self.template.outside_reports()]

    def _variables(self, env: Mapping[str, str]) -> dict[str, str]:
        if managed := self.template.managed_environment:
            # Poetry and Pipenv would make another for this path.
            env = {"VIRTUAL_ENV": str(managed), **env}
        moved = {name: self._relocate(value) for name, value in env.items()}
        for path in self.template.outside:
            programs = self._seen_at(path) / "bin"
            is_base = not (path / "pyvenv.cfg").exists() and is_python_environment(path)
            if is_base and self._seen_at(path) != path and str(programs) not in moved["PATH"]:
                # A version manager's shim would start the original.
                moved["PATH"] = f"{programs}:{moved['PATH']}"
        return self._with_own_folders(moved)

    def _relocate(self, text: str) -> str:
        """`text` with each path into the original tree leading here instead."""
        moves, paths = self._moves
        return paths.sub(lambda found: moves[found[0]], text)

    @cached_property
    def _moves(self) -> tuple[dict[str, str], "re.Pattern[str]"]:
        moves = {str(path): str(self._seen_at(path)) for path in self.template.borrowed}
        moves[str(self.template.root)] = str(self.files)
        longest_first = "|".join(map(re.escape, sorted(moves, key=len, reverse=True)))
        return moves, re.compile(rf"(?<![\w/.~-])({longest_first})(?![^/:\s'\";)])")

    def _choose_copies(self, wanted: Collection[Path]) -> Collection[Path]:
        if not self._can_guard():
            return set(self.template.borrowed)
        return {*self._must_not_be_links(), *wanted}

    def _can_guard(self) -> bool:
        return has_landlock()

    def _must_not_be_links(self) -> list[Path]:
        """tox refuses an environment that is one."""
        return [self.template.root / path for path in self.template.linked if ".tox/" in path]

    def _seen_at(self, borrowed: Path) -> Path:
        return self.copies.get(borrowed) or self.template.borrowed[borrowed]

    def _copy_sources(self, borrowed: Path) -> dict[str, Path]:
        source, copy = self.template.borrowed[borrowed], self.copies[borrowed]
        if not is_python_environment(source):
            return {}
        scripts = self.folder / "scripts" / str(list(self.copies).index(borrowed))
        rewrite_scripts(source, scripts, (source, borrowed), copy)
        return {"bin": scripts}

    def _make_stand_in(self, path: str, stand_in: Path) -> None:
        real = self.template.linked[path]
        if real.name == "node_modules":
            _link_packages(real, stand_in)
        else:
            stand_in.symlink_to(real)

    def _make_objects(self, real: Path, stand_in: Path) -> None:
        (stand_in / "info").mkdir(parents=True)
        (stand_in / "info/alternates").write_bytes(bytes(real) + b"\n")


def without_caches(env: Mapping[str, str], builds: Path) -> dict[str, str]:
    kept = {name: value for name, value in env.items() if not _CACHE_VARIABLES.fullmatch(name)}
    # Go would compile its whole library in each run. This cache is the runner's own.
    return kept | {"GOCACHE": str(builds / "go-build")}


class ApartCopy(CopyWorkspace):
    """With a new home for each run. It still shares the network and the system's /tmp."""

    def _variables(self, env: Mapping[str, str]) -> dict[str, str]:
        home = self.folder / "home"
        remove(home)
        link_home(home, toolchain_entries())
        return without_caches(super()._variables(env), self.build_caches) | {"HOME": str(home)}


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


@lru_cache(64)
def is_small_enough(path: Path) -> bool:
    size = path.stat().st_size
    for parent, _, names in os.walk(path):
        size += sum(os.lstat(f"{parent}/{name}").st_size for name in names)
        if size > MAX_PRIVATE_BYTES:
            break
    return size <= MAX_PRIVATE_BYTES


def is_python_environment(folder: Path) -> bool:
    return any(folder.glob("bin/python*"))


def rewrite_scripts(environment: Path, target: Path, old: Iterable[Path], new: Path) -> None:
    """Copy its `bin` to `target`. The scripts name their environment, and must name the copy."""
    target.mkdir(parents=True)
    for entry in (environment / "bin").iterdir():
        copy = target / entry.name
        copy_entry(str(entry), str(copy))
        if copy.is_symlink() or not copy.is_file() or copy.stat().st_size > _LARGEST_SCRIPT:
            continue
        text = copy.read_bytes()
        named = next((bytes(path) for path in old if bytes(path) in text), None)
        if named and b"\0" not in text:
            mode = copy.stat().st_mode
            copy.unlink()
            copy.write_bytes(_startable(text.replace(named, bytes(new)), bytes(new)))
            copy.chmod(mode)


def _startable(script: bytes, environment: bytes) -> bytes:
    """The kernel cuts a `#!` line at a space, and a long one anywhere."""
    first, _, rest = script.partition(b"\n")
    if not first.startswith(b"#!" + environment) or (b" " not in environment and len(first) < 128):
        return script
    return b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (first[2:], rest)
