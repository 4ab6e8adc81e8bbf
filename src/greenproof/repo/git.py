"""Running git, free of what the caller's hooks, settings and filters would impose."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from greenproof.model.errors import GreenproofError, Reason

# A hook's variables point at the hook's repository, and would misdirect every git command below.
_REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)
_SETTINGS = (
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "index.sparse=false",
)
# Variables under which no setting of the user's or the system's applies.
NO_SETTINGS = {
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_DIFF_OPTS": "",
}


def ambient_environment() -> dict[str, str]:
    """The user's environment, as it would be outside a git hook."""
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


class Git:
    def __init__(self, folder: Path, variables: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self._env = ambient_environment() | {"LC_ALL": "C"} | dict(variables or {})

    def attempt(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        argv = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *args]
        try:
            return subprocess.run(
                argv, cwd=self.folder, env=self._env, input=stdin, capture_output=True
            )
        except FileNotFoundError:
            raise GreenproofError(
                Reason.WORKSPACE_INVALID, "git was not found.", "Install it and put it on PATH."
            ) from None

    def but_with(self, variables: Mapping[str, str]) -> "Git":
        return Git(self.folder, self._env | dict(variables))

    def output(self, *args: str, stdin: bytes = b"") -> bytes:
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            raise GreenproofError(
                Reason.WORKSPACE_INVALID,
                f"`git {args[0]}` failed in {self.folder}.",
                "Repair what git reports, and try again.",
                output=os.fsdecode(done.stderr),
            )
        return done.stdout

    def text(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.output(*args, stdin=stdin)).removesuffix("\n")

    def paths(self, command: str, *args: str) -> list[str]:
        return self.text(command, "-z", *args).split("\0")[:-1]

    def feed(self, command: str, *args: str, paths: list[str]) -> None:
        if paths:
            self.text(command, "-z", *args, stdin=os.fsencode("\0".join([*paths, ""])))

    def head(self) -> str | None:
        return self.attempt("rev-parse", "-q", "--verify", "HEAD").stdout.decode().strip() or None


class _Checkout(NamedTuple):
    top: Path
    git_dir: Path
    common_dir: Path


def in_worktree_of(place: Path, folder: Path) -> Path:
    """`folder` as the linked worktree around `place` has it. Without one, `folder` itself."""
    home = _checkout(folder)
    # The nearest repository may be a submodule of that worktree.
    for top in (path for path in (place, *place.parents) if (path / ".git").exists()):
        if not home or top == home.top:
            break
        if (found := _checkout(top)) and found.common_dir == home.common_dir != found.git_dir:
            return top / folder.resolve().relative_to(home.top)
    return folder


def main_checkout(folder: Path) -> Path | None:
    """The top of the main worktree, if `folder` is in a linked one."""
    found = _checkout(folder)
    is_linked = found and found.git_dir != found.common_dir and found.common_dir.name == ".git"
    return found.common_dir.parent if found and is_linked else None


def _checkout(folder: Path) -> _Checkout | None:
    if not folder.is_dir():
        return None
    asked = ("--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
    done = Git(folder).attempt("rev-parse", *asked)
    paths = [Path(os.fsdecode(line)).resolve() for line in done.stdout.splitlines()]
    return _Checkout(*paths) if not done.returncode and len(paths) == 3 else None


def storing_in(git: Git, storage: Path, common_dir: Path, private: Path) -> Git:
    """LFS also writes to the repository's config, unless `git config` is bound to another file."""
    personal = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/config")
    user = os.environ.get("GIT_CONFIG_GLOBAL", "~/.gitconfig")
    included = (f"path = {_quoted(path)}" for path in (personal, user, common_dir / "config"))
    lines = ["[include]", *included, "[lfs]", f"storage = {_quoted(storage)}", ""]
    (private / "lfs-config").write_bytes(os.fsencode("\n".join(lines)))
    return git.but_with({"GIT_CONFIG": str(private / "lfs-config")})


@cache
def _storage(common_dir: Path) -> Path:
    configured = Git(common_dir).attempt("config", "lfs.storage").stdout
    return common_dir / (os.fsdecode(configured).removesuffix("\n") or "lfs")


def _quoted(path: Path | str) -> str:
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def reading_from(git: Git, common_dirs: Iterable[Path], private: Path) -> Git:
    """LFS looks for what it lacks in a folder `lfs` beside each alternate object folder."""
    alternates = []
    for common_dir in common_dirs:
        if (storage := _storage(common_dir)).is_dir():
            folder = Path(tempfile.mkdtemp(dir=private))
            (folder / "lfs").symlink_to(storage)
            (folder / "objects").mkdir()
            alternates.append(str(folder / "objects"))
    return git.but_with({"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(alternates)})
