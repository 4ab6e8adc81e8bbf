"""What a compiler has built stays in its workspace from run to run, and is handed to later ones."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import split


@dataclass(frozen=True)
class Builds:
    # As `Toolchain.build_folders` gives them.
    folders: Mapping[str, str] = field(default_factory=dict)
    # Where the first build is set aside, if the user has none. It spares building the dependencies.
    store: Path | None = None

    def holds(self, path: str) -> bool:
        folder, name = split(path)
        return folder in self.folders and bool(re.fullmatch(self.folders[folder], name))

    def stored(self) -> dict[str, Path]:
        """Each path from the root, with where it is in the store."""
        return self._in(self.store) if self.store else {}

    def set_aside(self, workspace: Path) -> None:
        if not self.store or self.store.exists() or not (made := self._in(workspace)):
            return
        unfinished = Path(tempfile.mkdtemp(dir=self.store.parent))
        for path, entry in made.items():
            if entry.is_dir() and not entry.is_symlink():
                shutil.copytree(entry, unfinished / path, symlinks=True)
        # Another workspace may have been quicker.
        with suppress(OSError):
            unfinished.rename(self.store)

    def _in(self, root: Path) -> dict[str, Path]:
        entries = (entry for folder in self.folders for entry in (root / folder).glob("*"))
        paths = {str(entry.relative_to(root)): entry for entry in entries}
        return {path: entry for path, entry in paths.items() if self.holds(path)}
