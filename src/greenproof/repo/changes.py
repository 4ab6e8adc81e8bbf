"""What differs between a base and the working tree, and the id of that patch."""

import os
import re
import tempfile
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from greenproof.model.errors import GreenproofError, Reason
from greenproof.repo.bases import Base
from greenproof.repo.git import NO_SETTINGS, Git
from greenproof.repo.snapshot import Snapshot
from greenproof.repo.trees import SUBMODULE, differences, file_differences, flattened

_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.M)
# Whatever the user's settings, the diff is git's default one.
_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--inter-hunk-context=0")
# Git abbreviates these ids, but for a binary file's, to a length that grows with the clone.
_INDEX_LINE = re.compile(
    rb"^index (\w{7})\w+\.\.(\w{7})\w+( \d+)?\n(?!GIT binary patch\n)", re.MULTILINE
)


@dataclass(frozen=True)
class ChangedFile:
    path: str
    # Blob ids. A new file has no old one; a renamed one has that of its former self.
    old: str | None
    new: str


def changed_paths(snapshot: Snapshot, start_tree: str) -> dict[str, str]:
    """As `trees.file_differences` gives them."""
    found = file_differences(snapshot.git, start_tree, snapshot.tree)
    elsewhere = _other_worktrees(snapshot)
    return {path: how for path, how in found.items() if not path.startswith(elsewhere)}


def unreadable_submodules(snapshot: Snapshot, start_tree: str) -> list[str]:
    """Those that were moved or removed, and whose files at the start are not at hand.

    One that is not checked out is no part of any run.
    """
    git = snapshot.git
    if "S" not in differences(git, start_tree, snapshot.tree).values():
        return []
    changes, now = changed_paths(snapshot, start_tree), flattened(git, snapshot.tree)
    entries = git.paths("ls-tree", "-r", "--full-tree", now)
    absent = {entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)}
    return [path for path, how in changes.items() if how == "S" and path not in absent]


def _other_worktrees(snapshot: Snapshot) -> tuple[str, ...]:
    """A linked worktree that lies inside this one holds another change."""
    shared = [r.common_dir.resolve() for r in snapshot.repositories if r.path == "."]
    nested = (r for r in snapshot.repositories if r.path != ".")
    return tuple(f"{r.path}/" for r in nested if r.common_dir.resolve() in shared)


def changed_files(snapshot: Snapshot, base: Base) -> list[ChangedFile]:
    """The regular files that were added or edited. `snapshot` must have kept its blobs."""
    trees = (flattened(snapshot.git, tree) for tree in (base.tree, snapshot.tree))
    fields = iter(snapshot.git.paths("diff-tree", "-r", "-M", "-l0", "--raw", *trees))
    files, elsewhere = [], _other_worktrees(snapshot)
    for entry in fields:
        _, mode, old, new, status = entry.split()
        path = [next(fields) for _ in range(2 if status.startswith("R") else 1)][-1]
        if mode.startswith("100") and old != new and not path.startswith(elsewhere):
            files.append(ChangedFile(path, old if old.strip("0") else None, new))
    return files


def read_blob(snapshot: Snapshot, blob: str | None) -> bytes:
    if blob is None:
        return b""
    done = snapshot.git.attempt("cat-file", "blob", blob)
    if done.returncode:
        raise GreenproofError(
            Reason.WORKSPACE_INVALID,
            f"The repository lacks the object {blob}.",
            "In a partial clone, fetch the base's files first.",
            output=os.fsdecode(done.stderr),
        )
    return done.stdout


def added_lines(old: list[str], new: list[str], scratch: Path) -> set[int]:
    """The numbers of the lines of `new` that are not in `old`."""
    if not old or old == new:
        return set() if old else set(range(1, len(new) + 1))
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        for name, lines in (("old", old), ("new", new)):
            Path(folder, name).write_bytes("".join(f"{line}\n" for line in lines).encode())
        diff = Git(Path(folder)).attempt(
            "diff", "--no-index", "-U0", "-a", "--histogram", *_PLAIN, "old", "new"
        )
    hunks = _HUNK.findall(os.fsdecode(diff.stdout))
    return {n for start, count in hunks for n in range(int(start), int(start) + int(count or 1))}


def patch_id(snapshot: Snapshot, base_tree: str, scratch: Path) -> str:
    """Too many settings bear on a diff to override, so it is made in a repository with none."""
    objects = snapshot.git.text("rev-parse", "--path-format=absolute", "--git-path", "objects")
    algorithm = snapshot.git.text("rev-parse", "--show-object-format")
    # A partial clone fetches the old files only when it is asked itself. They go to our own folder.
    snapshot.git.attempt("diff-tree", "-r", "--shortstat", base_tree, snapshot.tree)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        places = {
            "GIT_DIR": folder,
            "GIT_WORK_TREE": str(snapshot.root),
            "GIT_OBJECT_DIRECTORY": objects,
            "XDG_CONFIG_HOME": folder,
        }
        git = snapshot.git.but_with(NO_SETTINGS | places)
        git.text("init", "-q", "--template=", f"--object-format={algorithm}")
        diff = git.output("diff", "--binary", "--full-index", base_tree, snapshot.tree, "--")
    return sha256(_INDEX_LINE.sub(rb"index \1..\2\3\n", diff)).hexdigest()
