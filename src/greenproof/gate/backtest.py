"""Putting old commits through today's gate. See docs/ci.md."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from greenproof.engine.scheduler import OutOfTime
from greenproof.engine.trial import Mode
from greenproof.engine.workspaces.files import remove
from greenproof.engine.workspaces.scratch import scratch_folder
from greenproof.gate.backtest_results import Backtest, JudgedCommit, Outcome, only_docs
from greenproof.gate.first_run import first_run
from greenproof.gate.pipeline import gate_pipeline
from greenproof.gate.verdict import gate_verdict
from greenproof.judge.base_policy import under_rules
from greenproof.judge.context import Context, Request
from greenproof.judge.pipeline import Judgement
from greenproof.measure.workbench import Workbench, open_workbench
from greenproof.model.errors import GreenproofError, Reason, UsageError, as_error
from greenproof.model.progress import Progress
from greenproof.model.step_result import StepResult
from greenproof.model.text import listing, plural
from greenproof.model.verdict import Verdict, verdict_of
from greenproof.repo.bases import Base, base_at
from greenproof.repo.history import is_shallow
from greenproof.repo.private_git_dir import Commit, check_out_apart, last_commits
from greenproof.repo.snapshot import Snapshot, find_root, take_snapshot
from greenproof.repo.trees import differences
from greenproof.toolchains.known import is_code

# For each one that is wanted, under --code-only.
_COMMITS_SEARCHED = 50


def backtest(
    request: Request,
    last: int,
    seconds: float,
    progress: Progress,
    tell: Callable[[JudgedCommit], object],
    *,
    code_only: bool,
) -> tuple[Verdict, Backtest]:
    """`tell` is given each commit once it is judged, the newest first."""
    workdir, deadline = request.workdir, time.monotonic() + seconds
    results = Backtest(request.check.command)
    reason: Reason | None = None

    def work() -> None:
        nonlocal reason
        with scratch_folder() as scratch:
            with progress.interruptible():
                today = take_snapshot(find_root(workdir), workdir, scratch)
                commits = _choose(today, last, code_only, results.warnings)
            ruled = under_rules(request, today, base=None)
            past = _Past(today, ruled, progress, scratch / "past", deadline)
            try:
                for commit in commits:
                    results.commits.append(past.judge(commit, results))
                    tell(results.commits[-1])
            except OutOfTime:
                reason, done = Reason.BUDGET_EXCEEDED, len(results.commits)
                results.warnings.append(
                    f"The time budget ran out after {done} of {plural(len(commits), 'commit')}."
                )
        if not (reason or results.counted):
            reason = Reason.EXECUTION_FAILURE

    def so_far(_: bool) -> Verdict:
        return Verdict(reason=reason, warnings=results.warnings, result=results.to_json())

    return verdict_of(work, so_far), results


def _choose(today: Snapshot, wanted: int, code_only: bool, warnings: list[str]) -> list[Commit]:
    if not today.commit:
        raise GreenproofError(
            Reason.WORKSPACE_INVALID,
            f"{today.root} has no commits.",
            "Run this in a git repository with some history, or name one with --workdir.",
        )
    latest = last_commits(today.git, wanted * (_COMMITS_SEARCHED if code_only else 1))
    fit = (c for c in latest if c.parent and (not code_only or _changes_code(today, c)))
    commits = list(islice(fit, wanted))
    if len(commits) < wanted:
        why = (
            f"This clone is shallow: run `git fetch --deepen={wanted - len(commits)}` for more."
            if is_shallow(today.git)
            else "The history is no longer, and a root commit is not judged."
        )
        if code_only and latest[1:]:
            why = f"No other of the latest {len(latest):,} commits changes code."
        if not commits:
            cause = f"No commit {'changes code and ' * code_only}has a parent to be judged against."
            raise GreenproofError(Reason.WORKSPACE_INVALID, cause, why)
        warnings.append(f"Only {len(commits)} of {wanted} commits can be judged. {why}")
    return commits


def _changes_code(today: Snapshot, commit: Commit) -> bool:
    paths = differences(today.git, str(commit.parent), commit.id)
    inside = (
        today.root / path for path in paths if (today.root / path).is_relative_to(today.workdir)
    )
    return any(is_code(str(path.relative_to(today.workdir))) for path in inside)


class _AlreadyRed(GreenproofError):
    pass


def stop_if_already_red(context: Context, so_far: StepResult) -> StepResult:
    """Before any repeat or revert control, which could say nothing about the commit."""
    first = context.first
    if first.green:
        return StepResult()
    # Not `base_run`: that leaves tests out, so its exit code is not the parent's.
    if not any(red.red_on_base for red in so_far.reds):
        parent = context.change.base_engine.run_one(context.fresh_trial(), context.mode)
        if parent.green:
            return StepResult()
        if parent.denied:
            raise context.bench.denials.error("the check on the parent", parent)
    red = listing([test for test, how in first.tests.items() if how.is_red])
    raise _AlreadyRed(
        Reason.CHECK_FAILED,
        f"The check is red{f' ({red})' if red else ''}, and so it is on the parent.",
        "It may need the packages of its day: install them with --setup.",
        output=first.output_tail,
    )


class _Past:
    """Each commit gets a checkout in `folder`, so the gate's evidence and records go there."""

    def __init__(
        self, today: Snapshot, request: Request, progress: Progress, folder: Path, deadline: float
    ) -> None:
        self._today, self._progress = today, progress
        self._folder, self._deadline = folder, deadline
        own_files = tuple(map(self._moved, request.guards.own_files))
        self._request = replace(
            request,
            workdir=self._moved(request.workdir),
            guards=replace(request.guards, own_files=own_files),
        )

    def judge(self, commit: Commit, earlier: Backtest) -> JudgedCommit:
        assert commit.parent
        began, context = time.monotonic(), None
        try:
            self._check_out(commit)
            began = time.monotonic()
            verdict, context = self._gate(commit.parent)
            outcome = Outcome.PASSED if verdict.ok else Outcome.BLOCKED
            why = verdict.view.headline.sentence if verdict.view else ""
        except (UsageError, OutOfTime):
            raise
        except Exception as failure:
            error = as_error(failure)
            verdict, why = Verdict().stopped_by(error), str(error)
            outcome = Outcome.ALREADY_RED if isinstance(error, _AlreadyRed) else Outcome.CANNOT_RUN
            if error.reason is Reason.INTERNAL_ERROR:
                # Our own crash would have stopped the merge as surely as a finding.
                outcome = Outcome.BLOCKED
        judged = JudgedCommit(
            commit=commit.id,
            subject=commit.subject,
            outcome=outcome,
            verdict=verdict,
            why=why,
            seconds=time.monotonic() - began,
            docs_only=only_docs(differences(self._today.git, commit.parent, commit.id)),
        )
        if not (context and context.has("calibration")):
            return judged
        judged = replace(judged, tests=len(context.first.tests))
        if timed := earlier.timed_like(judged.tests):
            return replace(judged, plain_seconds=timed.plain_seconds, plain_commit=timed.commit)
        seconds = self._time_plain_run(context.reference_mode) if context.first.green else None
        return replace(judged, plain_seconds=seconds, plain_commit=commit.id) if seconds else judged

    def _moved(self, path: Path) -> Path:
        root = self._today.root
        return self._folder / path.relative_to(root) if path.is_relative_to(root) else path

    def _check_out(self, commit: Commit) -> None:
        with self._progress.interruptible():
            self._progress.activity(f"Checking out {commit.id[:10]}")
            remove(self._folder)
            check_out_apart(self._today, commit.id, self._folder)
            self._request.workdir.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def _bench(self) -> Iterator[Workbench]:
        with open_workbench(self._request, self._progress, today=self._today) as bench:
            bench.budget.limit = self._deadline
            bench.budget.seconds_left()
            yield bench

    def _gate(self, parent: str) -> tuple[Verdict, Context]:
        def find_parent(snapshot: Snapshot, _: str | None) -> Base:
            return base_at(snapshot, parent, parent[:10])

        pipeline = gate_pipeline(self._request)
        with self._bench() as bench:
            context = Context(bench, self._request, find_parent)
            steps = list(pipeline.steps)
            steps.insert(steps.index(first_run) + 1, stop_if_already_red)
            report = Judgement(context, replace(pipeline, steps=steps)).run()
            if time.monotonic() >= self._deadline:
                raise OutOfTime
            return gate_verdict(report, False), context

    def _time_plain_run(self, mode: Mode) -> float | None:
        """None unless it is green: a red run may have stopped early."""
        try:
            with self._bench() as bench:
                bench.reference_mode = mode
                self._progress.activity("Timing a plain run")
                run = bench.engine.run_one(bench.fresh_trial(), mode)
        except (GreenproofError, OutOfTime):
            return None
        return run.seconds if run.green else None
