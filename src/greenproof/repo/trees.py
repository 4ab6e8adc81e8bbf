"""Trees other than the working one: comparing, combining and checking them out."""

import os
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from greenproof.repo.git import Git

STATE_FOLDER = ".greenproof"
SUBMODULE = "160000"


def resolve(git: Git, revision: str, kind: str) -> str | None:
    """The id of the commit or tree that `revision` leads to."""
    if "\0" in revision:
        return None
    found = git.attempt("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{{kind}}}")
    return found.stdout.decode().strip() or None


def is_state(path: str) -> bool:
    return f"/{STATE_FOLDER}/" in f"/{path}"


def without_state(git: Git, tree: str) -> str:
    """`tree` as a snapshot would name it: committed records are no part of one."""
    records = list(filter(is_state, git.paths("ls-tree", "-r", "--name-only", "--full-tree", tree)))
    if not records:
        return tree
    with _index_of(git, tree) as own:
        own.feed("update-index", "--force-remove", "--stdin", paths=records)
        return own.text("write-tree", "--missing-ok")


@lru_cache(8)
def flattened(git: Git, tree: str) -> str:
    """`tree` with each submodule's files in its place. One whose commit is not at hand stays."""
    inner = {}
    for entry in git.paths("ls-tree", "-r", "--full-tree", tree):
        if entry.startswith(SUBMODULE):
            fields, _, path = entry.partition("\t")
            left_empty = (git.folder / path).is_dir() and not any((git.folder / path).iterdir())
            if not left_empty and (found := resolve(git, fields.split()[2], "tree")):
                inner[path] = without_state(git, found)
    if not inner:
        return tree
    with _index_of(git, tree) as own:
        own.feed("update-index", "--force-remove", "--stdin", paths=list(inner))
        for path, found in inner.items():
            own.text("read-tree", "-i", "--no-sparse-checkout", f"--prefix={path}/", found)
        return flattened(git, own.text("write-tree", "--missing-ok"))


def file_differences(git: Git, old: str, new: str) -> Mapping[str, str]:
    """`differences`, inside submodules too. S is left where a submodule's commit is not at hand."""
    found = differences(git, old, new)
    if "S" not in found.values():
        return found
    return differences(git, flattened(git, old), flattened(git, new))


def read_file(git: Git, tree: str, path: str) -> bytes:
    """Empty if there is no such file."""
    return git.attempt("cat-file", "blob", f"{flattened(git, tree)}:{path}").stdout


def unchanged_since(git: Git, commit: str, folder: str) -> set[str]:
    """The files in `folder` that are on disk as `commit` has them, ignored by git or not."""
    entries = (e.partition("\t") for e in git.paths("ls-tree", "-r", commit, "--", folder))
    blobs = {
        path: fields.split()[2] for fields, _, path in entries if (git.folder / path).is_file()
    }
    now = git.text("hash-object", "--", *blobs).split() if blobs else []
    return {path for path, blob in zip(blobs, now, strict=True) if blobs[path] == blob}


def read_through_links(git: Git, tree: str, path: str) -> bytes | Path | None:
    """A file's content; or where it leads, if that is out of the tree; or None for no file."""
    name = os.fsencode(f"{flattened(git, tree)}:{path}\n")
    answer = git.output("cat-file", "--batch", "--follow-symlinks", stdin=name)
    header, _, body = answer.partition(b"\n")
    if re.fullmatch(rb"symlink \d+", header):
        return Path(os.fsdecode(body[:-1]))
    return body[:-1] if re.fullmatch(rb"\w+ blob \d+", header) else None


@lru_cache(4)
def differences(git: Git, old: str, new: str) -> Mapping[str, str]:
    """Each path that differs: A (added), D (deleted), M (modified), or S for a submodule."""
    fields = iter(git.paths("diff-tree", "-r", "--raw", "--ignore-submodules=none", old, new))
    return {
        path: "S" if SUBMODULE in entry[1:].split()[:2] else entry[-1].replace("T", "M")
        for entry, path in zip(fields, fields, strict=True)
    }


def graft(git: Git, tree: str, donor: str, paths: Collection[str]) -> str:
    """`tree`, with `paths` as `donor` has them."""
    entries = git.paths("ls-tree", "-r", "--full-tree", donor)
    wanted = [entry for entry in entries if entry.partition("\t")[2] in paths]
    with _index_of(git, tree) as own:
        own.feed("update-index", "--force-remove", "--stdin", paths=list(paths))
        own.feed("update-index", "--add", "--replace", "--index-info", paths=wanted)
        return own.text("write-tree", "--missing-ok")


def with_contents(git: Git, tree: str, contents: Mapping[str, bytes]) -> str:
    """`tree`, with other bytes in some of its files."""
    with _index_of(git, tree) as own:
        for entry in own.paths("ls-files", "--stage"):
            if (path := entry.partition("\t")[2]) in contents:
                blob = own.text("hash-object", "-w", "--stdin", stdin=contents[path])
                own.text("update-index", "--cacheinfo", f"{entry.split()[0]},{blob},{path}")
        return own.text("write-tree", "--missing-ok")


def check_out(git: Git, tree: str, folder: Path, paths: list[str] | None = None) -> list[str]:
    """Write `paths` of `tree`, or all of it, into `folder`. Returns the paths."""
    with _index_of(git, flattened(git, tree)) as own:
        if paths is None:
            paths = [path for path in own.paths("ls-files") if not is_state(path)]
        check_out_from_index(own, folder, paths)
    return paths


def check_out_from_index(git: Git, folder: Path, paths: list[str]) -> None:
    git.feed("checkout-index", "--force", f"--prefix={folder}/", "--stdin", paths=paths)


@contextmanager
def _index_of(git: Git, tree: str) -> Iterator[Git]:
    with tempfile.TemporaryDirectory(prefix="gp-index-") as folder:
        own = git.but_with({"GIT_INDEX_FILE": f"{folder}/index"})
        own.text("read-tree", "--no-sparse-checkout", tree)
        yield own
