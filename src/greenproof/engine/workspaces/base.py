"""What every kind of workspace offers."""

import itertools
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import Popen

from greenproof.engine.workspaces.files import copy_entry, drop_bytecode, remove
from greenproof.engine.workspaces.mirror import Mirror
from greenproof.engine.workspaces.template import Template
from greenproof.guest.fixtures import digest

TEMP_PREFIX = "$TMPDIR/"


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    cwd: Path
    env: dict[str, str]
    # Takes the arguments of `Popen`. It may start the process from a short-lived thread.
    start: Callable[..., "Popen[bytes]"] = Popen
    # Where some writes are refused: what a program says when that happens.
    refused: "re.Pattern[bytes] | None" = None
    # The services that it has been kept from. This grows while it runs.
    denied: list[str] = field(default_factory=list)


class Workspace(ABC):
    """A private copy of the snapshot and a private temp folder, for one run at a time.

    No write reaches what it borrows from the user.
    """

    confined = keeps_writes = remembers = False
    # It has a network of its own.
    boxed = False
    # The services that a confined command may reach.
    disposable: Collection[str] = ()

    def __init__(
        self, template: Template, folder: Path, *, keep_bytecode: bool, copy: Collection[Path] = ()
    ) -> None:
        """`copy`: the borrowed paths that the check must be able to write to."""
        self.template, self.folder = template, folder
        self.temp = folder / "t"
        self.files = copy_path(folder, template.root)
        self.temp.mkdir(parents=True)
        self.files.parent.mkdir(parents=True)
        self._last_edit = time.time()
        self.compiled = template.compiled if keep_bytecode else None
        # By their usual paths.
        self.copies = {path: copy_path(folder, path) for path in self._choose_copies(copy)}
        self._outside_mirrors = [
            self._mirror_outside(path) for path in template.outside if path in self.copies
        ]
        stored = template.builds.stored()
        self._mirror = Mirror(
            template.folder,
            self.files,
            stand_ins=self._stand_ins() | stored,
            keep_bytecode=keep_bytecode,
            builds=template.builds,
        )
        # That build may be of another tree, and holds the path at which it was made.
        if template.builds.folders and (stored or self.seen_root != template.root):
            self._mirror.touch(template.files)

    @property
    @abstractmethod
    def seen_root(self) -> Path:
        """Where the check finds the snapshot."""

    @abstractmethod
    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        """How to start the shell command `command` here, in the workdir."""

    @staticmethod
    def read_only(argv: list[str]) -> Launch:
        """How to start `argv` by the means that confine a command here, with nowhere to write."""
        raise OSError("nothing limits its writes")

    def prepare(self, confined: bool, keeps_writes: bool, remembers: bool) -> None:
        """Set how the next commands run.

        A `confined` one changes nothing outside the workspace. What goes to an overlay is dropped
        when the command ends, or with `keeps_writes` at the next call of this. With `remembers`,
        what it wrote to the home and temp folders stays for later ones, as it really would.
        """
        self.confined, self.keeps_writes, self.remembers = confined, keeps_writes, remembers

    def layers(self) -> dict[Path, Path]:
        """For each folder under an overlay, where the kept writes are."""
        return {}

    def _choose_copies(self, wanted: Collection[Path]) -> Collection[Path]:
        return wanted

    def _make_stand_in(self, path: str, stand_in: Path) -> None:
        """Make what takes the place of a linked path: here, something to mount it on."""
        if self.template.linked[path].is_dir():
            stand_in.mkdir()
        else:
            stand_in.touch()

    def _make_objects(self, real: Path, stand_in: Path) -> None:
        stand_in.mkdir()

    def _seen_at(self, borrowed: Path) -> Path:
        """Where the check finds a borrowed path."""
        return borrowed

    def _copy_sources(self, borrowed: Path) -> dict[str, Path]:
        """The paths in a private copy that come from elsewhere than the original."""
        return {}

    def _mirror_outside(self, path: Path) -> Mirror:
        self.copies[path].parent.mkdir(parents=True, exist_ok=True)
        source, others = self.template.outside[path], self._copy_sources(path)
        return Mirror(source, self.copies[path], stand_ins=others, keep_bytecode=True)

    def _stand_ins(self) -> dict[str, Path]:
        template = self.template
        found: dict[str, Path] = {}
        (self.folder / "linked").mkdir()
        places = (self.folder / "linked" / str(number) for number in itertools.count())
        for path, real in template.linked.items():
            if template.root / path in self.copies:
                others = self._copy_sources(template.root / path)
                found |= {f"{path}/{name}": source for name, source in others.items()}
                found[path] = real
            else:
                self._make_stand_in(path, found.setdefault(path, next(places)))
        for path, real in template.git_objects.items():
            self._make_objects(real, found.setdefault(path, next(places)))
        for path, target in template.links.items():
            owner = next(outer for outer in template.outside if target.is_relative_to(outer))
            if (moved := self._seen_at(owner)) != owner:
                found.setdefault(path, next(places)).symlink_to(moved / target.relative_to(owner))
        return found

    @property
    def caches(self) -> Path:
        """All lanes of one tree have the same."""
        return self.folder.parent / "caches"

    @property
    def build_caches(self) -> Path:
        return self.template.build_caches or self.caches

    @property
    def true_root(self) -> Path:
        """`seen_root` as the check itself spells it, which differs on another machine."""
        return self.seen_root

    @property
    def workdir(self) -> Path:
        """The workdir, as we see it from outside."""
        return self.files / self.template.subfolder

    def leftovers(self) -> list[str]:
        """What runs have left here: paths from the root, or from `TEMP_PREFIX`."""
        return self._mirror.changes() + [TEMP_PREFIX + name for name in self._temp_names()]

    def reset(self, keep: Collection[str] = ()) -> None:
        """Make the workspace as new, but for the leftovers in `keep`."""
        self._mirror.restore(keep)
        for mirror in self._outside_mirrors:
            mirror.restore()
        for name in self._temp_names():
            if TEMP_PREFIX + name not in keep:
                remove(self.temp / name)

    def follow(self, template: Template, paths: Collection[str]) -> None:
        """The template's folder has changed at these paths."""
        self.template = template
        self._mirror.follow(paths)

    def edit(self, path: str, content: bytes) -> None:
        """Replace a file of the snapshot until the next reset."""
        file = self.files / path
        mode = file.stat().st_mode
        file.unlink()
        file.write_bytes(content)
        file.chmod(mode)
        self.mark_edited(path)

    def lay_over(self, folder: Path, paths: Collection[str]) -> None:
        """Make `paths` as they are in `folder`, or absent, until the next reset."""
        for path in paths:
            target = self.files / path
            # A link could lead out of the workspace.
            for parent in reversed(Path(path).parents[:-1]):
                if (self.files / parent).is_symlink() or (self.files / parent).is_file():
                    remove(self.files / parent)
            remove(target)
            if os.path.lexists(folder / path):
                target.parent.mkdir(parents=True, exist_ok=True)
                copy_entry(str(folder / path), str(target))
            if not target.is_symlink():
                self.mark_edited(path)

    def fixture_digest(self, folder: str, excluded: Collection[str], modes: bool) -> str:
        return digest(str(self.template.locate(folder)), folder, list(excluded), modes)

    def differs(self, path: str) -> bool:
        """Whether a leftover is a real change: `sed -i` rewrites a file that it does not change."""
        mine, original = self.files / path, self.template.folder / path
        if path.startswith(TEMP_PREFIX):
            return False
        if mine.is_file() and original.is_file():
            return mine.read_bytes() != original.read_bytes()
        return original.exists() or mine.exists()

    def mark_edited(self, path: str) -> None:
        """See to it that no cache, wherever it is kept, passes for this file's new content."""
        drop_bytecode(self.files / path)
        if (self.files / path).is_file():
            self._last_edit = max(self._last_edit + 1, time.time())
            os.utime(self.files / path, (self._last_edit, self._last_edit))

    def close(self) -> None:
        for mirror in (self._mirror, *self._outside_mirrors):
            mirror.close()

    def _temp_names(self) -> list[str]:
        if self.temp.is_symlink() or not self.temp.is_dir():
            remove(self.temp)
            self.temp.mkdir()
        return sorted(os.listdir(self.temp))

    def _with_own_folders(self, env: Mapping[str, str]) -> dict[str, str]:
        workdir = self.seen_root / self.template.subfolder
        return {**env, **self.template.variables, "TMPDIR": str(self.temp), "PWD": str(workdir)}


def copy_path(folder: Path, original: Path) -> Path:
    """It ends in the whole original path, since a check may trip over any name on the way."""
    return folder / "w" / original.relative_to(original.anchor)
