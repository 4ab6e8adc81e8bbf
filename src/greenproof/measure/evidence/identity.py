"""What must be the same for old runs to say anything about new ones.

When in doubt a thing is included: a needless difference costs time, and a missed one a false
certificate. Only hashes are stored, so no variable's value is.
"""

import os
import platform
import re
import stat
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from hashlib import sha256
from itertools import islice
from pathlib import Path

from greenproof import __version__
from greenproof.model.request import RunRequest
from greenproof.repo.git import Git, ambient_environment
from greenproof.repo.snapshot import Snapshot
from greenproof.repo.trees import STATE_FOLDER

# Of an ignored folder, this many entries are looked at, the shallowest first.
MAX_ENTRIES = 30_000

# They tell one terminal, shell or CI job from the next, and nothing about the check.
_PASSING_VARIABLES = re.compile(
    r"_|SHLVL|(OLD)?PWD|PS\d|COLORTERM|TERM(_\w+)?|TMUX(_PANE)?|STY"
    r"|WINDOWID|SSH_\w+|GPG_TTY|XDG_SESSION_\w+|ITERM_\w+|VSCODE_\w+|KITTY_\w+|WT_SESSION"
    r"|GITHUB_(RUN_\w+|ACTION|ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)|RUNNER_TRACKING_ID"
    r"|INVOCATION_ID|JOURNAL_STREAM|PYTEST_CURRENT_TEST|HYPERFINE_\w+|GREENPROOF_DEBUG"
)
_CACHES = re.compile(
    rf"{re.escape(STATE_FOLDER)}|__pycache__|\.\w*_?cache|\.coverage|\.DS_Store|\.idea|\.vscode"
)
_LEFT_OUT = re.compile(rf"{re.escape(STATE_FOLDER)}|__pycache__")
_LOCALES = "/usr/lib/locale"
_SCRIPT = re.compile(r"""[^\s'";|&=]*/[^\s'";|&]+""")


def subject_key(snapshot: Snapshot, setting: str) -> str:
    # Git gives one tree id to a file with either line ending.
    return _digest([snapshot.tree, snapshot.size, setting])


def setting_key(request: RunRequest, snapshot: Snapshot, *, means: object) -> str:
    """All but the tree. `means`: what this machine offers to isolate and perturb with."""
    check = request.check
    env = {k: v for k, v in ambient_environment().items() if not _PASSING_VARIABLES.fullmatch(k)}
    root = snapshot.root
    return _digest(
        [
            (__version__, platform.uname().release, platform.machine(), os.getuid()),
            (str(snapshot.workdir), request.isolation.value, means),
            request.is_remote and request.runner,
            _listing(_LOCALES),
            (check.command, check.setup, check.junit, check.timeout, sorted(check.fingerprint)),
            sorted(env.items()),
            *(_contents(f"{root}/{path}", _CACHES) for path in snapshot.ignored),
            *_programs(env.get("PATH", os.defpath), f"{check.command} {check.setup}", request),
        ]
    )


def git_state(snapshot: Snapshot) -> str:
    """For a check that looks into `.git`: refs, HEAD, the index and the config."""
    parts: list[object] = []
    for repository in snapshot.repositories:
        git = Git(snapshot.root / repository.path)
        parts += (
            git.attempt(*asked).stdout for asked in (("show-ref", "--head"), ("ls-files", "-sz"))
        )
        parts += map(_text, (repository.git_dir / "HEAD", repository.common_dir / "config"))
    return _digest(parts)


def circumstances(snapshot: Snapshot, *, with_caches: bool = True) -> str:
    """What else a clean run may have rested on. A change to these forgets no flake."""
    root = snapshot.root
    stamps: list[object] = []
    for path in (*snapshot.files, *sorted({os.path.dirname(path) for path in snapshot.files})):
        with suppress(OSError):
            info = os.lstat(f"{root}/{path}")
            stamps.append((info.st_mode, info.st_uid, info.st_gid))
            if stat.S_ISLNK(info.st_mode):
                stamps.append(_contents(f"{root}/{path}", _LEFT_OUT))
    return _digest(
        [
            date.today(),
            stamps,
            *(_contents(f"{root}/{path}", _LEFT_OUT) for path in snapshot.ignored if with_caches),
        ]
    )


def installed_stamp(paths: Sequence[str]) -> str:
    """Of what a run's Pythons used from outside the tree: import folders, and loaded files."""
    return _digest((path, _listing(path) if os.path.isdir(path) else _file(path)) for path in paths)


def _digest(parts: Iterable[object]) -> str:
    digest = sha256()
    for part in filter(None, parts):
        digest.update(ascii(part).encode())
    return digest.hexdigest()


def _file(path: str) -> tuple[int, ...] | None:
    try:
        info = os.stat(path)
    except OSError:
        return None
    # Archives and package managers set the mtime as they like. Nothing can set the ctime.
    stamp = (info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
    return stamp if stat.S_ISREG(info.st_mode) else None


def _text(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _contents(top: str, left_out: re.Pattern[str]) -> list[object]:
    return list(islice(_walk(top, left_out), MAX_ENTRIES))


def _names(folder: str, left_out: re.Pattern[str] = _CACHES) -> list[str]:
    with suppress(OSError):
        return sorted(name for name in os.listdir(folder) if not left_out.fullmatch(name))
    return []


def _listing(folder: str) -> list[object]:
    """A package's RECORD is written anew by each install, even of the same version."""
    leaves = (f"{name}/RECORD" if name.endswith(".dist-info") else name for name in _names(folder))
    return [(leaf, _file(f"{folder}/{leaf}")) for leaf in leaves]


def _walk(top: str, left_out: re.Pattern[str]) -> Iterator[object]:
    pending = deque([] if left_out.fullmatch(os.path.basename(top)) else [top])
    followed: set[str] = set()
    while pending:
        path = pending.popleft()
        if stamp := _file(path):
            yield path, stamp
        elif os.path.islink(path):
            yield path, os.readlink(path)
            # Linked packages lie elsewhere, and links may go round in a circle.
            if (target := os.path.realpath(path)) not in followed:
                followed.add(target)
                pending += (f"{target}/{name}" for name in _names(target, left_out))
        elif names := _names(path, left_out):
            pending += (f"{path}/{name}" for name in names)
        elif not os.path.exists(f"{path}/__pycache__"):
            yield path


def _programs(search_path: str, commands: str, request: RunRequest) -> Iterator[object]:
    """Every program on PATH, and the programs and scripts outside the tree that are named."""
    folders = dict.fromkeys(filter(os.path.isabs, search_path.split(":")))
    words = map(os.path.expanduser, _SCRIPT.findall(os.path.expandvars(commands)))
    named = (os.path.join(request.workdir, word) for word in words)
    outside = [p for p in map(os.path.normpath, named) if not p.startswith(f"{request.workdir}/")]
    for path in (*(f"{folder}/{name}" for folder in folders for name in _names(folder)), *outside):
        stamp = _file(path)
        if stamp and (stamp[0] & 0o111 or path.endswith((".sh", ".py", ".js", ".mjs"))):
            yield path, stamp
