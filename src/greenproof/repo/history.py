"""Questions about commits: where a branch left its trunk, and which work is still unjudged."""

import math
import os
import re
from collections.abc import Collection
from dataclasses import dataclass

from greenproof.repo.git import Git
from greenproof.repo.trees import resolve

_USUAL_TRUNKS = ("main", "master")
_RARER_TRUNKS = ("trunk", "develop", "development", "default")
# How the reflog describes a commit that was made in this checkout.
_MADE_HERE = re.compile(r"(commit|cherry-pick|revert|am)\b|[^:]*\((pick|squash|fixup|continue)\)")


@dataclass(frozen=True)
class Fork:
    trunk: str
    commit: str


@dataclass(frozen=True)
class _Move:
    commit: str
    # The latest Unix time at which it can have been made.
    time: float
    how: str


def current_branch(git: Git) -> str:
    """HEAD, where that is detached."""
    return _said(git, "symbolic-ref", "-q", "--short", "HEAD") or "HEAD"


def merge_base(git: Git, one: str, other: str) -> str:
    return _said(git, "merge-base", one, other)


def is_ancestor(git: Git, older: str, newer: str) -> bool:
    return not git.attempt("merge-base", "--is-ancestor", older, newer).returncode


def is_shallow(git: Git) -> bool:
    return git.text("rev-parse", "--is-shallow-repository") == "true"


def trunks(git: Git) -> list[str]:
    """The branches that may be the trunk, the likeliest first."""
    layout = "--format=%(refname) %(symref:short) %(upstream:remotename)"
    lines = _said(git, "for-each-ref", layout, "refs/heads", "refs/remotes").split("\n")
    rows = [line.split(" ") for line in lines if line]
    targets = {name.split("/", 2)[2]: target for name, target, _ in rows}
    followed = {remote for _, _, remote in rows}
    remotes = sorted(
        {name.split("/")[2] for name, _, _ in rows if name.startswith("refs/remotes/")},
        key=lambda remote: (remote != "origin", remote not in followed, remote),
    )
    defaults: list[str] = []
    doubtful: list[str] = []
    for remote in remotes:
        if default := targets.get(f"{remote}/HEAD"):
            # In a clone of a checkout, that is only the branch which happened to be checked out.
            is_local = _said(git, "remote", "get-url", remote).startswith(("/", ".", "file:"))
            (doubtful if is_local else defaults).append(default)
        defaults += (f"{remote}/{name}" for name in _USUAL_TRUNKS)
    if likely := [name for name in (*defaults, *_USUAL_TRUNKS, *doubtful) if name in targets]:
        return likely
    rarer = (_said(git, "config", "init.defaultBranch"), *_RARER_TRUNKS)
    names = [f"{place}{name}" for name in rarer for place in (*(f"{r}/" for r in remotes), "")]
    # Whatever the trunk is called, what has not been pushed is part of the change.
    names.append(_said(git, "rev-parse", "--abbrev-ref", "@{upstream}"))
    names += (f"{remote}/{current_branch(git)}" for remote in remotes)
    return [name for name in names if name in targets]


def fork_from_trunk(git: Git) -> Fork | None:
    """None on the trunk itself, and where there is no trunk."""
    for trunk in trunks(git):
        if commit := merge_base(git, "HEAD", trunk):
            return None if commit == git.head() else Fork(trunk, commit)
    return None


def head_at(git: Git, moment: float) -> str | None:
    """By the reflog. For a moment before its first entry, that entry."""
    moves = _reflog(git)
    earlier = (move.commit for move in moves if move.time <= moment)
    return next(earlier, moves[-1].commit if moves else None)


def start_of_own_work(
    git: Git, tip: str, accepted: Collection[str], latest: str | None, since: float = 0
) -> str:
    """The commit before those of `tip` that were neither accepted nor pulled; else `tip`.

    `latest` is the one accepted last on this branch, which may have been amended since.
    A commit that a remote has is own work only if it was made here, after the time `since`.
    """
    known = [commit for commit in accepted if resolve(git, commit, "commit")]
    if not known:
        return tip
    lines = git.text("rev-list", "--parents", "--topo-order", tip, "--not", *known, "--")
    parents = {commit: rest for commit, *rest in map(str.split, lines.splitlines())}
    if not parents:
        return tip
    own = set(git.text("rev-list", tip, "--not", "--remotes", *known, "--").split())
    made = (m.commit for m in _reflog(git) if m.time > since and _MADE_HERE.match(m.how))
    own.update(commit for commit in made if commit in parents)
    if not own:
        return tip
    # Oldest first. What was pulled on top of own work holds that work, and cannot be the start.
    holding: set[str] = set()
    starts: list[str] = []
    for commit in reversed(parents):
        if commit in own or holding.intersection(parents[commit]):
            holding.add(commit)
            starts += (parent for parent in parents[commit] if parent not in holding)
    if latest in known and (not starts or starts == _said(git, "rev-parse", f"{latest}^@").split()):
        return str(latest)
    if not starts:
        return next(reversed(parents))
    newest = git.text("merge-base", "--independent", *starts).split()
    return next(commit for commit in starts if commit in newest)


def _reflog(git: Git) -> list[_Move]:
    """The latest first."""
    options = ("--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gd %gs")
    found = re.findall(
        r"^(\w+) \S*@\{(\d+)\} (.*)", _said(git, "log", *options, "HEAD", "--"), re.M
    )
    # An entry gives only its second, and an agent may start within that of a person's commit.
    file = git.folder / _said(git, "rev-parse", "--git-path", "logs/HEAD")
    written = file.stat().st_ctime if file.is_file() else math.inf
    return [
        _Move(commit, min(max(written, int(second)), int(second) + 1), how)
        for commit, second, how in found
    ]


def _said(git: Git, *args: str) -> str:
    done = git.attempt(*args)
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")
