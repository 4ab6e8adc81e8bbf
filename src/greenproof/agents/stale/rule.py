"""The one rule between a verdict and an action: is it about the code as it now stands?"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from greenproof.engine.workspaces.scratch import scratch_folder
from greenproof.measure.workbench import Workbench
from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.repo.git import Git
from greenproof.repo.snapshot import find_root, take_snapshot
from greenproof.repo.trees import resolve, without_state

_SHORTEST_ID = 4


@dataclass(frozen=True)
class JudgeVerdict:
    """What a judge said. An empty id is an absent one, and so is Go's zero time."""

    commit_sha: str | None
    evaluated_at: datetime | None
    # "pass" or "fail", in any letter case.
    status: str
    worker_session: str | None = None
    tree: str | None = None

    def __post_init__(self) -> None:
        if self.status.strip().lower() not in ("pass", "fail"):
            raise ValueError(f"its status is {self.status!r}, and must be pass or fail")
        when = self.evaluated_at
        if when and when.year > 1 and when.utcoffset() is None:
            raise ValueError("its evaluated_at has no timezone: end it with Z or an offset")

    @property
    def passed(self) -> bool:
        return self.status.strip().lower() == "pass"


@dataclass(frozen=True)
class CommitMeta:
    """HEAD, with its committer's time. `tree` is the working tree's snapshot, if one was taken."""

    sha: str | None
    committed_at: datetime | None = None
    tree: str | None = None


@dataclass(frozen=True)
class Action:
    """At most one of the last three is true."""

    stale: bool
    bounce: bool
    rejudge: bool
    accept: bool


@dataclass(frozen=True)
class StalenessRule:
    max_clock_skew: timedelta = timedelta(seconds=5)

    def is_stale(self, verdict: JudgeVerdict, head: CommitMeta) -> bool:
        when = verdict.evaluated_at
        if when is None or when.year == 1:
            return True
        if verdict.tree:
            return not _names(verdict.tree, head.tree)
        if verdict.commit_sha:
            return not _names(verdict.commit_sha, head.sha)
        return head.committed_at is None or head.committed_at - when > self.max_clock_skew

    def decide(self, verdict: JudgeVerdict, head: CommitMeta) -> Action:
        stale, passed = self.is_stale(verdict, head), verdict.passed
        # A date can show that a verdict is old, and never what it was about.
        named = bool(verdict.tree or verdict.commit_sha)
        return Action(
            stale=stale,
            bounce=not stale and not passed,
            rejudge=stale and not passed,
            accept=not stale and passed and named,
        )


def _names(given: str, actual: str | None) -> bool:
    given, actual = given.lower(), (actual or "").lower()
    return given == actual or (len(given) >= _SHORTEST_ID and actual.startswith(given))


def parse_verdict(keys: Mapping[str, Any]) -> JudgeVerdict:
    """`keys` is a verdict, or the output of `verdict judge --json`, which holds one."""
    keys = keys["verdict"] if isinstance(keys.get("verdict"), dict) else keys
    # Go writes CommitSHA for a field without a tag.
    fields = {name.lower().replace("_", ""): value for name, value in keys.items()}

    def text(name: str) -> str | None:
        value = fields.get(name.replace("_", ""))
        if value is not None and not isinstance(value, str):
            raise ValueError(f"its {name} is not a string")
        return (value or "").strip() or None

    try:
        session = fields.get("workersession")
        return JudgeVerdict(
            commit_sha=text("commit_sha"),
            evaluated_at=_instant(text("evaluated_at")),
            status=text("status") or "",
            worker_session=None if session is None else str(session),
            tree=text("tree"),
        )
    except ValueError as error:
        raise UsageError(
            f"The verdict cannot be used: {error}.",
            'Write it like {"commit_sha": "3f2a9c1", "evaluated_at": "2026-05-01T12:00:00Z", '
            '"status": "fail"}.',
        ) from None


def verdict_keys(verdict: JudgeVerdict) -> dict[str, str | None]:
    when = verdict.evaluated_at
    return {
        "commit_sha": verdict.commit_sha,
        "evaluated_at": when.isoformat().replace("+00:00", "Z") if when else None,
        "status": "pass" if verdict.passed else "fail",
        "worker_session": verdict.worker_session,
        **({"tree": verdict.tree} if verdict.tree else {}),
    }


def _instant(text: str | None) -> datetime | None:
    # Go's zero time, in UTC or west of it.
    if not text or text.startswith(("0001-01-01", "0000-12-31")):
        return None
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(f"its evaluated_at, {text[:60]!r}, is no RFC 3339 time") from None


def act_on_snapshot(bench: Workbench, *, passed: bool) -> Action:
    """For a verdict of our own, on the session's snapshot."""
    snapshot, status = bench.snapshot, "pass" if passed else "fail"
    verdict = JudgeVerdict(snapshot.commit, datetime.now(UTC), status, tree=snapshot.tree)
    return StalenessRule().decide(verdict, CommitMeta(None, tree=bench.tree_now()))


def act_on(verdict: JudgeVerdict, workdir: Path, rule: StalenessRule) -> tuple[Action, CommitMeta]:
    root = find_root(workdir)
    if verdict.tree:
        with scratch_folder() as scratch:
            snapshot = take_snapshot(root, workdir, scratch)
            # A judge elsewhere names a commit's tree, which may hold records.
            if known := _by_id(snapshot.git, verdict.tree, "tree"):
                verdict = replace(verdict, tree=without_state(snapshot.git, known))
        head = CommitMeta(snapshot.commit, tree=snapshot.tree)
        return rule.decide(verdict, head), head
    git = Git(root)
    if verdict.commit_sha:
        verdict = replace(verdict, commit_sha=_by_id(git, verdict.commit_sha, "commit") or "?")
    # Read last, so that the action follows it as closely as can be.
    head = read_head(root)
    return rule.decide(verdict, head), head


def read_head(root: Path) -> CommitMeta:
    found = Git(root).attempt("rev-list", "-1", "--timestamp", "HEAD", "--").stdout.split()
    if not (found and (root / ".git").exists()):
        raise GreenproofError(
            Reason.WORKSPACE_INVALID,
            f"{root} has no commit that a verdict could be about.",
            "Run this in a git repository, or name one with --workdir.",
        )
    return CommitMeta(found[1].decode(), datetime.fromtimestamp(int(found[0]), UTC))


def _by_id(git: Git, given: str, kind: str) -> str | None:
    """A name such as HEAD or main moves with the code, and would always look fresh."""
    found = re.fullmatch(r"[0-9a-f]{4,64}", given.lower()) and resolve(git, given.lower(), kind)
    return found if found and found.startswith(given.lower()) else None
