"""Keeping the trees that receipts name, without a ref or an object in the user's repository."""

from pathlib import Path

from greenproof.git.command import Git
from greenproof.git.trees import STATE_FOLDER, resolve
from greenproof.store.files import write_atomically


class KeptTrees:
    """A git object folder that stands alone, so that no rebase or `git gc` can take from it."""

    def __init__(self, workdir: Path) -> None:
        self.folder = workdir / STATE_FOLDER / "trees"

    def keep(self, git: Git, tree: str) -> None:
        """Only what the tree kept before it lacks is written."""
        (self.folder / "pack").mkdir(parents=True, exist_ok=True)
        marker = self.folder / "last"
        last = marker.read_text() if marker.exists() else ""
        if last == tree:
            return
        source = git.text("rev-parse", "--path-format=absolute", "--git-path", "objects")
        here = git.but_with({"GIT_OBJECT_DIRECTORY": str(self.folder)})
        known = f"^{last}\n" if last and resolve(here, last, "tree") else ""
        here.but_with({"GIT_ALTERNATE_OBJECT_DIRECTORIES": source}).text(
            *("pack-objects", "-q", "--revs", "--window=0", "--compression=1"),
            str(self.folder / "pack/pack"),
            stdin=f"{tree}\n{known}".encode(),
        )
        write_atomically(marker, tree.encode())
