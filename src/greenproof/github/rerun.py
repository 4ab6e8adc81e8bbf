"""Bringing a pull request's gate up to date with a review.

A review starts a run of its own, beside which the pull request's run would stay red.
"""

import os
import time

from greenproof.github.pulls import pull_of_event
from greenproof.github.replies import PullRequest, WorkflowRun
from greenproof.github.rest import Repository
from greenproof.repo.ci import github_text

_SECONDS_BETWEEN_LOOKS = 30


def rerun_gate() -> str:
    """Says what was done."""
    github, pull = Repository("`actions: write` and `pull-requests: read`"), pull_of_event()
    own = github.get(WorkflowRun, f"actions/runs/{os.environ.get('GITHUB_RUN_ID')}")
    path, query = f"actions/workflows/{own.workflow_id}/runs", {"head_sha": pull.head.sha}
    while True:
        runs = github.all(WorkflowRun, path, "workflow_runs", event="pull_request", **query)
        if not (run := max(runs, key=lambda run: run.id, default=None)):
            return "This workflow has no run for the pull request."
        if run.status == "completed":
            break
        # It may have read the reviews already, and cannot be run again until it has ended.
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    if github.get(PullRequest, f"pulls/{pull.number}").head != pull.head:
        return "A newer commit has a run of its own."
    approves = github_text("review", "state").lower() == "approved"
    if run.conclusion == ("success" if approves else "failure"):
        return "This review cannot change the gate's result."
    github.post(f"actions/runs/{run.id}/rerun")
    return f"Run {run.id} was started again."
