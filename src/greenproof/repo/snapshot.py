"""Naming the working tree as it stands, without writing to the user's repository."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from greenproof.model.errors import GreenproofError, Reason
from greenproof.repo.git import Git, reading_from, storing_in
from greenproof.repo.trees import STATE_FOLDER, is_state

MAX_FILES = 500_000
MAX_BYTES = 8 << 30

# Never the user's work, whether or not a .gitignore says so.
_ALWAYS_IGNORED = (STATE_FOLDER, "__pycache__/", ".pytest_cache/", ".hypothesis/", "node_modules/")
EXCLUDES = [f"--exclude={pattern}" for pattern in _ALWAYS_IGNORED] + ["--exclude-standard"]


@dataclass(frozen=True)
class Repository:
    """A git repository at or below the snapshot's root."""

    path: str
    git_dir: Path
    common_dir: Path
    # Changes with its HEAD or its index.
    stamp: tuple[object, ...] = field(compare=False)


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    root: Path
    workdir: Path
    tree: str
    commit: str | None
    # In bytes, on disk.
    size: int
    # Both are relative to the root. `ignored` is what lies around the tree, where a folder
    # stands for all that is in it.
    files: tuple[str, ...]
    ignored: tuple[str, ...]
    repositories: tuple[Repository, ...]
    # Knows `tree`, and the objects of all the repositories.
    git: Git


def find_root(workdir: Path) -> Path:
    """The top of the repository that `workdir` belongs to; without one, `workdir` itself."""
    git = Git(workdir)
    found = git.attempt("rev-parse", "--show-toplevel")
    if b"not a git repository (or any" in found.stderr:
        return workdir
    root = Path(git.text("rev-parse", "--show-toplevel"))
    # An ignored folder is no part of the repository around it.
    ignored = root != workdir and git.attempt("check-ignore", "-q", ".").returncode == 0
    return workdir if ignored else root


def take_snapshot(
    root: Path,
    workdir: Path,
    scratch: Path,
    *,
    objects: Path | None = None,
    keep_blobs: bool = False,
) -> Snapshot:
    """Hash tracked, changed and untracked files into a tree, in an index and store of our own.

    Snapshots that share the folder `objects` know each other's trees.
    """
    private = Path(tempfile.mkdtemp(dir=scratch))
    repository = _repository(root)
    objects = objects or private / "objects"
    git = _private_git(root, repository, private, objects)
    git = storing_in(
        git, objects / "lfs", repository.common_dir if repository else private, private
    )
    commit = git.head() if repository else None

    tracked = _tracked(git)
    untracked, environments = _untracked(git)
    ignored = git.paths("ls-files", "--others", "--ignored", "--directory", *EXCLUDES)
    ignored += environments
    ignored += _empty_folders(git, {path.rstrip("/") for path in (*ignored, *untracked)})

    files, nested, gone, size = _sort_by_kind(root, tracked + untracked)
    git.feed("update-index", "--force-remove", "--stdin", paths=gone)
    hash_only = () if keep_blobs else ("--info-only",)
    git.feed("update-index", "--add", "--replace", *hash_only, "--stdin", paths=files)

    repositories = [repository] if repository else []
    for path in nested:
        inner = take_snapshot(
            root / path, root / path, scratch, objects=objects, keep_blobs=keep_blobs
        )
        git.text("update-index", "--add", "--replace", "--cacheinfo", _gitlink(inner, path))
        files += [f"{path}/{name}" for name in inner.files]
        ignored += [f"{path}/{name}" for name in inner.ignored]
        repositories += [
            replace(found, path=str(PurePosixPath(path, found.path)))
            for found in inner.repositories
        ]
    return Snapshot(
        root=root,
        workdir=workdir,
        tree=git.text("write-tree", "--missing-ok"),
        commit=commit,
        git=reading_from(git, (found.common_dir for found in repositories), private),
        size=size,
        files=tuple(files),
        ignored=_outermost(ignored),
        repositories=tuple(repositories),
    )


def is_untouched(snapshot: Snapshot) -> bool:
    """A quick way to be sure that the working tree is still this one. False proves nothing."""
    git, nested = snapshot.git, [r for r in snapshot.repositories if r.path != "."]
    return not (nested or git.attempt("diff-files", "--quiet").returncode or _untracked(git)[0])


def _untracked(git: Git) -> tuple[list[str], tuple[str, ...]]:
    """The files that are not in the index, and the Python environments among the folders."""
    paths = git.paths("ls-files", "--others", *EXCLUDES)
    environments = tuple(p.removesuffix("pyvenv.cfg") for p in paths if _is_venv_marker(p))
    own = (path.rstrip("/") for path in paths if not path.startswith(environments))
    return [path for path in own if not _is_our_output(git.folder, path)], environments


def _repository(root: Path) -> Repository | None:
    if not (root / ".git").exists():
        return None
    git = Git(root)
    git_dir = git.text("rev-parse", "--absolute-git-dir")
    watched = (Path(git_dir, name) for name in ("HEAD", "index", "logs/HEAD"))
    stamp = tuple(path.exists() and path.stat().st_ctime_ns for path in watched)
    return Repository(".", Path(git_dir), root / git.text("rev-parse", "--git-common-dir"), stamp)


def _private_git(root: Path, repository: Repository | None, private: Path, objects: Path) -> Git:
    variables = {"GIT_INDEX_FILE": str(private / "index"), "GIT_OBJECT_DIRECTORY": str(objects)}
    if repository is None:
        git = Git(root, variables | {"GIT_DIR": str(private), "GIT_WORK_TREE": str(root)})
        git.text("init", "-q", "--template=")
        return git
    # The copy keeps its time stamp, by which git decides which cached hashes it may trust.
    if (repository.git_dir / "index").exists():
        shutil.copy2(repository.git_dir / "index", private / "index")
    add_alternate(objects, repository.common_dir / "objects")
    return Git(root, variables)


def add_alternate(objects: Path, other: Path) -> None:
    """Let one object folder read from another."""
    listing = objects / "info/alternates"
    listing.parent.mkdir(parents=True, exist_ok=True)
    known = listing.read_bytes() if listing.exists() else b""
    if bytes(other) not in known.splitlines():
        listing.write_bytes(known + bytes(other) + b"\n")


def _tracked(git: Git) -> list[str]:
    """The index's paths, cleared of the marks that tell git not to look at a file."""
    entries = [(line[0], line[2:]) for line in git.paths("ls-files", "-v", "--cached")]
    sparse = {p for tag, p in entries if tag in "Ss" and not os.path.lexists(git.folder / p)}
    marked = [path for tag, path in entries if tag != "H" and tag != "M" and path not in sparse]
    git.feed("update-index", "--no-assume-unchanged", "--stdin", paths=marked)
    git.feed("update-index", "--no-skip-worktree", "--stdin", paths=marked)
    return list(dict.fromkeys(path for _, path in entries if path not in sparse))


def _is_our_output(root: Path, path: str) -> bool:
    """As after `>report.json`: it changes while we work, and is no part of the project."""
    with suppress(OSError):
        info = os.lstat(f"{root}/{path}")
        return any(os.path.samestat(info, os.fstat(stream)) for stream in (1, 2))
    return False


def _is_venv_marker(path: str) -> bool:
    return path.endswith("/pyvenv.cfg")


def _empty_folders(git: Git, accounted_for: set[str]) -> list[str]:
    """A tree cannot hold these, but a check may count on them."""
    empty = []
    pending = git.paths("ls-files", "--others", "--directory", *EXCLUDES)
    while pending:
        path = pending.pop().rstrip("/")
        if path not in accounted_for and _is_readable_folder(git.folder / path):
            names = os.listdir(git.folder / path)
            pending += [f"{path}/{name}" for name in names if name != ".git"]
            if not names:
                empty.append(path)
    return empty


def _is_readable_folder(path: Path) -> bool:
    return os.access(path, os.R_OK | os.X_OK) and path.is_dir()


def _sort_by_kind(root: Path, paths: list[str]) -> tuple[list[str], list[str], list[str], int]:
    """Split `paths` into files, nested repositories and paths to drop, and add up the sizes."""
    files: list[str] = []
    nested: list[str] = []
    gone: list[str] = []
    links: set[str] = set()
    size = 0
    for path in paths:
        try:
            info = os.lstat(f"{root}/{path}")
        except (FileNotFoundError, NotADirectoryError):
            gone.append(path)
            continue
        if is_state(path):
            gone.append(path)
        elif not stat.S_ISDIR(info.st_mode):
            files.append(path)
            size += info.st_size
            if stat.S_ISLNK(info.st_mode):
                links.add(f"{path}/")
        elif (root / path / ".git").exists():
            nested.append(path)
        elif any((root / path).iterdir()):
            # A file became a folder. An empty one is a submodule that is not checked out.
            gone.append(path)
        if len(files) > MAX_FILES or size > MAX_BYTES:
            raise GreenproofError(
                Reason.WORKSPACE_INVALID,
                f"{root} holds over {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB.",
                "Run from the project's own folder, and list data and build output in .gitignore.",
            )
    # A tracked folder that became a symlink: its old paths still resolve, through the link.
    behind_link = tuple(links)
    gone += [path for path in files if path.startswith(behind_link)]
    return [path for path in files if not path.startswith(behind_link)], nested, gone, size


def _gitlink(inner: Snapshot, path: str) -> str:
    """A nested repository enters by its commit; with uncommitted work, by its own tree id."""
    clean = inner.commit and Git(inner.root).text("rev-parse", "HEAD^{tree}") == inner.tree
    return f"160000,{inner.commit if clean else inner.tree},{path}"


def _outermost(paths: list[str]) -> tuple[str, ...]:
    kept: list[str] = []
    for parts in sorted({PurePosixPath(path).parts for path in paths}):
        path = "/".join(parts)
        if not (kept and path.startswith(f"{kept[-1]}/")):
            kept.append(path)
    return tuple(kept)
