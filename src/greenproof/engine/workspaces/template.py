"""The snapshot's files, set aside once, from which every workspace is made."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from greenproof.engine.workspaces.builds import Builds
from greenproof.guest.reports import find_reports


@dataclass(frozen=True, kw_only=True)
class Template:
    folder: Path
    # Where the user has these files, and the workdir relative to that.
    root: Path
    subfolder: Path
    files: frozenset[str]
    # The ignored paths that were copied, as `building.find_ignored` gives them.
    ignored: Mapping[str, tuple[int, ...]]
    # Paths that are too large to copy, with where each really is.
    linked: Mapping[str, Path]
    # The folders that an editable install may point to.
    origins: tuple[Path, ...]
    # Each repository's objects, which the stand-in `.git` reads.
    git_objects: Mapping[str, Path] = field(default_factory=dict)
    # The check's environments outside the tree, and what links in the tree lead to. With each,
    # where it really is.
    outside: Mapping[Path, Path] = field(default_factory=dict)
    links: Mapping[str, Path] = field(default_factory=dict)
    # What --setup wrote over a folder, as a layer of an overlay.
    layers: Mapping[Path, Path] = field(default_factory=dict)
    builds: Builds = field(default_factory=Builds)
    # They keep a tool from making an environment or a build outside the workspace.
    variables: Mapping[str, str] = field(default_factory=dict)
    # The environment that Poetry or Pipenv has for the project's own path, and for no other.
    managed_environment: Path | None = None
    # As --junit and --coverage-file name them.
    reports: tuple[str, ...] = ()
    # Folders that a run finds empty, where bubblewrap starts it.
    hidden: tuple[Path, ...] = ()
    # For caches that go by content. All the trees of one runner have the same, and no other has.
    build_caches: Path | None = None

    @property
    def compiled(self) -> Path | None:
        """Where `guest/compiled.py` keeps its files."""
        return self.build_caches and self.build_caches / "python"

    @property
    def borrowed(self) -> dict[Path, Path]:
        """All that runs read in place and must not write to: its usual path, and where it is."""
        return {**self.outside, **{self.root / path: real for path, real in self.linked.items()}}

    def outside_reports(self) -> list[Path]:
        """A confined run may write these again, or we could not read its results."""
        named = (Path(os.path.normpath(self.root / self.subfolder / path)) for path in self.reports)
        outside = (str(path) for path in named if not path.is_relative_to(self.root))
        return [path for pattern in outside for path in find_reports(self.root, pattern)]

    def locate(self, from_workdir: str) -> Path:
        """Where a path that the check would use really is."""
        path = Path(os.path.normpath(self.subfolder / from_workdir))
        for name, real in self.linked.items():
            if path.is_relative_to(name):
                return real / path.relative_to(name)
        return (self.root if path.parts[:1] == ("..",) else self.folder) / path

    def after_setup(
        self,
        folder: Path,
        leftovers: Sequence[str],
        copies: Mapping[Path, Path],
        layers: Mapping[Path, Path],
    ) -> "Template":
        """`folder` is a workspace in which --setup has run, with these copies and layers."""
        made = [path for path in leftovers if (folder / path).exists()]
        linked = {path: copies.get(self.root / path, real) for path, real in self.linked.items()}
        for path in (*linked, *made):
            touched = any(f"{change}/".startswith(f"{path}/") for change in made)
            if touched and holds_dependencies(folder / path):
                linked[path] = folder / path
        return replace(
            self,
            folder=folder,
            linked={path: real for path, real in linked.items() if real.exists()},
            outside={path: copies.get(path, real) for path, real in self.outside.items()},
            layers=layers,
            origins=(*self.origins, folder),
        )


def holds_dependencies(folder: Path) -> bool:
    markers = ("pyvenv.cfg", "conda-meta")
    return folder.name == "node_modules" or any(os.path.exists(folder / name) for name in markers)
