"""The parts of GitHub's replies and events that we read."""

from dataclasses import dataclass

from pydantic import AwareDatetime


@dataclass(frozen=True)
class User:
    login: str
    type: str


@dataclass(frozen=True)
class Access:
    # Maintain reads as write, and triage as read.
    permission: str


@dataclass(frozen=True)
class Tip:
    ref: str
    sha: str


@dataclass(frozen=True)
class PullRequest:
    number: int
    user: User | None
    head: Tip
    base: Tip
    merged_at: str | None = None
    merge_commit_sha: str | None = None


@dataclass(frozen=True)
class Review:
    # None for a deleted account.
    user: User | None
    state: str
    commit_id: str | None
    submitted_at: AwareDatetime | None = None


@dataclass(frozen=True)
class Label:
    name: str


@dataclass(frozen=True)
class IssueEvent:
    event: str
    actor: User | None
    created_at: AwareDatetime
    label: Label | None = None


@dataclass(frozen=True)
class CheckRun:
    id: int
    conclusion: str | None
    completed_at: AwareDatetime | None


@dataclass(frozen=True)
class Annotation:
    title: str | None
    message: str | None


@dataclass(frozen=True)
class WorkflowRun:
    id: int
    workflow_id: int
    status: str | None
    conclusion: str | None
