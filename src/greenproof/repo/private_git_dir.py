"""Repositories of our own, which read like the user's and pass no write on to it."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from greenproof.model.errors import UsageError
from greenproof.repo.git import Git
from greenproof.repo.history import is_ancestor
from greenproof.repo.snapshot import Repository, Snapshot
from greenproof.repo.trees import SUBMODULE, resolve, without_state

BORROWED_OBJECTS = ".git/borrowed-objects"


def write_stand_in(repository: Repository, original: Path, copy: Path) -> None:
    """Make `copy` a repository. The caller links the real objects at `BORROWED_OBJECTS`."""
    git, git_dir = Git(original), copy / ".git"
    for folder in ("objects/info", "refs/heads", "refs/tags", "info"):
        (git_dir / folder).mkdir(parents=True)
    (git_dir / "objects/info/alternates").write_text("../borrowed-objects\n")
    wanted = [repository.git_dir / "index", *repository.git_dir.glob("sharedindex.*")]
    for source in (*wanted, repository.common_dir / "shallow"):
        if source.exists():
            shutil.copy2(source, git_dir)
    if (repository.common_dir / "info/exclude").exists():
        shutil.copyfile(repository.common_dir / "info/exclude", git_dir / "info/exclude")

    refs = git.text("for-each-ref", "--format=%(objectname) %(refname)")
    (git_dir / "packed-refs").write_bytes(os.fsencode(f"{refs}\n" if refs else ""))
    branch = git.attempt("symbolic-ref", "-q", "HEAD").stdout
    (git_dir / "HEAD").write_bytes(b"ref: " + branch if branch else f"{git.head()}\n".encode())

    config = git_dir / "config"
    shutil.copyfile(repository.common_dir / "config", config)
    for key in ("core.worktree", "core.bare", "extensions.refStorage", "lfs.storage"):
        git.attempt("config", "--file", str(config), "--unset-all", key)
    # A copy has new inodes and change times, which git would take for edits.
    with config.open("a") as settings:
        settings.write("\n[core]\ncheckStat = minimal\ntrustctime = false\nfsmonitor = false\n")


def detach(git: Git, copy: Path, commit: str) -> None:
    """Make the stand-in say that `commit` is checked out, wherever HEAD has moved meanwhile."""
    (copy / ".git/HEAD").write_text(f"{commit}\n")
    (copy / ".git/index").unlink(missing_ok=True)
    git.but_with({"GIT_INDEX_FILE": str(copy / ".git/index")}).text("read-tree", commit)


@dataclass(frozen=True)
class Commit:
    id: str
    # The first. None for a root commit, and at the edge of a shallow clone.
    parent: str | None
    subject: str


def last_commits(git: Git, count: int) -> list[Commit]:
    """From HEAD back along first parents."""
    layout = ("--encoding=UTF-8", "--format=%H%x00%P%x00%s")
    text = git.text("rev-list", "--first-parent", f"--max-count={count}", *layout, "HEAD", "--")
    rows = (line.split("\0", 2) for line in text.split("\n") if "\0" in line)
    return [Commit(id_, parents.partition(" ")[0] or None, said) for id_, parents, said in rows]


def check_out_apart(today: Snapshot, commit: str, folder: Path) -> None:
    """Make `folder` a clean checkout of `commit`, with the submodules that `today` has too."""
    known = {repository.path: repository for repository in today.repositories}

    def check_out(repository: Repository, wanted: str) -> None:
        place = folder / repository.path
        write_stand_in(repository, today.root / repository.path, place)
        (place / BORROWED_OBJECTS).symlink_to(repository.common_dir / "objects")
        detach(today.git, place, wanted)
        indexed = today.git.but_with({"GIT_INDEX_FILE": str(place / ".git/index")})
        indexed.text("checkout-index", "--all", "--force", f"--prefix={place}/")
        for entry in indexed.paths("ls-files", "--stage"):
            if entry.startswith(SUBMODULE):
                fields, _, name = entry.partition("\t")
                inner = known.get(str(PurePosixPath(repository.path, name)))
                if inner and (pinned := resolve(today.git, fields.split()[1], "commit")):
                    check_out(inner, pinned)
        # As in any checkout, a snapshot then need not hash each file again.
        Git(place).attempt("update-index", "-q", "--refresh")

    check_out(known["."], commit)


def commits_since(today: Snapshot, good: str) -> list[Commit]:
    """From `good` on, along first parents. Uncommitted work comes last, without an id."""
    git, start = today.git, resolve(today.git, good, "commit")
    if not (start and today.commit and is_ancestor(git, start, "HEAD")):
        fix = "Name an older commit of this branch; in a shallow clone, fetch it first."
        raise UsageError(f"--good {good} is no commit that HEAD descends from.", fix)
    count = int(git.text("rev-list", "--first-parent", "--count", f"{start}..HEAD", "--"))
    commits = [Commit(start, None, "the good commit"), *last_commits(git, count)[::-1]]
    if without_state(git, resolve(git, "HEAD", "tree") or "") != today.tree:
        commits.append(Commit("", today.commit, "the uncommitted work"))
    if not commits[1:]:
        raise UsageError(f"--good {good} is HEAD itself.", "Name a commit from before the flake.")
    return commits
