"""The snapshot's files, set aside once, from which every workspace is made."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path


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
    lent: Mapping[str, Path]
    # The folders that an editable install may point to.
    origins: tuple[Path, ...]

    def locate(self, from_workdir: str) -> Path:
        """Where a path that the check would use really is."""
        path = Path(os.path.normpath(self.subfolder / from_workdir))
        for name, real in self.lent.items():
            if path.is_relative_to(name):
                return real / path.relative_to(name)
        return (self.root if path.parts[:1] == ("..",) else self.folder) / path

    def after_setup(self, folder: Path, leftovers: Sequence[str]) -> "Template":
        """`folder` is a workspace in which --setup has run."""
        made = [path for path in leftovers if (folder / path).exists()]
        lent = dict(self.lent)
        for path in (*lent, *made):
            touched = any(f"{change}/".startswith(f"{path}/") for change in made)
            if touched and holds_dependencies(folder / path):
                lent[path] = folder / path
        return replace(self, folder=folder, lent=lent, origins=(*self.origins, folder))


def holds_dependencies(folder: Path) -> bool:
    markers = ("pyvenv.cfg", "conda-meta")
    return folder.name == "node_modules" or any(os.path.exists(folder / name) for name in markers)
