"""What the reviews and the label of a job's pull requests approve.

Each approves what the gate had listed for the head commit by then. So nobody approves what they
could not have seen, and a review that GitHub carries over to a rebased commit approves nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from http import HTTPStatus
from urllib.parse import quote

from greenproof.github.pulls import pulls_of_job
from greenproof.github.replies import (
    Access,
    Annotation,
    CheckRun,
    IssueEvent,
    Label,
    PullRequest,
    Review,
    User,
)
from greenproof.github.rest import CannotTell, Repository, parsed
from greenproof.judge.excuses.approvals import ALL, APPROVAL_ID
from greenproof.judge.excuses.given import Given, GivenApproval
from greenproof.model.errors import GreenproofError
from greenproof.repo.ci import github_event, github_text
from greenproof.repo.git import Git

# The title of the annotations in which the gate lists what needs approval.
LISTED = "greenproof: to approve"
_DECIDING = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


@dataclass(frozen=True)
class _Assent:
    by: str
    at: datetime
    reason: str
    # How to renew it.
    again: str


def approvals_of_job(git: Git, label: str) -> Given:
    reader = _Reader(Repository("`pull-requests: read` and `checks: read`"), label)
    try:
        approvals = reader.by_starting_label() or reader.by_pull_requests(git)
    except (CannotTell, GreenproofError) as error:
        approvals, reader.notes = [], [f"No review or label could be read: {error}"]
    how = "If the change is meant, a person with write access, other than its author, approves "
    how += "the pull request once this job has ended."
    how += f" Adding the label {label} also does." if label else ""
    if not github_event("pull_request"):
        how = "Approvals come from a pull request, and cover what its own gate had listed."
    return Given(approvals=approvals, notes=reader.notes, how=how)


class _Reader:
    def __init__(self, github: Repository, label: str) -> None:
        self._github, self._label = github, label
        self._may_approve = cache(self._is_a_writer)
        self.notes: list[str] = []

    def by_starting_label(self) -> list[GivenApproval]:
        """It covers all in the run that it starts, and for that the token needs no permission."""
        is_added = github_text("action") == "labeled" and github_event("pull_request")
        if not (self._label and is_added and github_text("label", "name") == self._label):
            return []
        sender = parsed(User, github_event("sender"), "the event")
        approval = GivenApproval(covers=ALL, by=sender.login, reason=f"the label {self._label}")
        return [approval] if self._may_approve(sender) else []

    def by_pull_requests(self, git: Git) -> list[GivenApproval]:
        pulls = pulls_of_job(self._github, git)
        each = [self._of_pull(pull) for pull in pulls.found]
        approvals = [approval for some, _ in each for approval in some]
        if pulls.are_all_that_landed and all(is_settled for _, is_settled in each):
            # Merging may have changed the files around a test, but by nothing unreviewed.
            return [replace(one, covers=one.covers.partition(".")[0]) for one in approvals]
        return approvals

    def _of_pull(self, pull: PullRequest) -> tuple[list[GivenApproval], bool]:
        """Also whether somebody has assented, and nothing that was listed is left."""
        assents = [*self._reviews(pull), *self._labelling(pull)]
        listed = self._listed(pull.head.sha) if assents else {}
        approvals = {
            id_: GivenApproval(covers=id_, by=assent.by, reason=assent.reason)
            for assent in reversed(assents)
            for id_, since in listed.items()
            if since <= assent.at
        }
        self.notes += (
            f"What the gate listed after {assent.reason} by {assent.by} is not approved by it. "
            f"They can {assent.again}."
            for assent in assents
        )
        return list(approvals.values()), bool(assents) and approvals.keys() == listed.keys()

    def _reviews(self, pull: PullRequest) -> Iterator[_Assent]:
        reviews = self._github.all(Review, f"pulls/{pull.number}/reviews")
        # They come in the order in which they were begun.
        deciding = [(r.submitted_at, r.user, r) for r in reviews if r.state in _DECIDING]
        dated = sorted(((at, u, r) for at, u, r in deciding if at and u), key=lambda one: one[0])
        for user, (at, review) in {user: (at, review) for at, user, review in dated}.items():
            if review.state != "APPROVED":
                continue
            if user == pull.user:
                self.notes.append(f"{user.login} is the author of #{pull.number}.")
            elif review.commit_id != pull.head.sha:
                self.notes.append(f"{user.login} approved another commit of #{pull.number}.")
            elif self._may_approve(user):
                yield _Assent(user.login, at, f"a review of #{pull.number}", "approve again")

    def _labelling(self, pull: PullRequest) -> Iterator[_Assent]:
        if not self._label:
            return
        events = self._github.all(IssueEvent, f"issues/{pull.number}/events")
        own = [event for event in events if event.label == Label(self._label)]
        last = max(reversed(own), key=lambda event: event.created_at, default=None)
        if last and last.event == "labeled" and last.actor and self._may_approve(last.actor):
            reason = f"the label {self._label} on #{pull.number}"
            yield _Assent(last.actor.login, last.created_at, reason, "remove it and add it again")

    def _is_a_writer(self, user: User) -> bool:
        if user.type != "User":
            self.notes.append(f"{user.login} is not a person, and so cannot approve.")
            return False
        try:
            path = f"collaborators/{quote(user.login, safe='')}/permission"
            if self._github.get(Access, path).permission in ("admin", "write"):
                return True
        except CannotTell as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        self.notes.append(f"{user.login} has no write access, and so cannot approve.")
        return False

    def _listed(self, commit: str) -> dict[str, datetime]:
        """Each approval id that a failed job has shown for the commit, and when first."""
        path = f"commits/{commit}/check-runs"
        failed = [
            (run.completed_at, run.id)
            for run in self._github.all(CheckRun, path, "check_runs", filter="all")
            if run.completed_at and run.conclusion == "failure"
        ]
        return {
            id_: ended
            for ended, run in sorted(failed, reverse=True)
            for annotation in self._github.all(Annotation, f"check-runs/{run}/annotations")
            if annotation.title == LISTED
            for id_ in APPROVAL_ID.findall(annotation.message or "")
        }
