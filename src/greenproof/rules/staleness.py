"""The one rule between a verdict and an action: is it about the code as it now stands?"""

from dataclasses import dataclass
from datetime import datetime, timedelta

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
