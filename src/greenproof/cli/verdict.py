"""`greenproof verdict judge` and `greenproof verdict decide`."""

import sys
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from greenproof.cli.ending import Ending, stopped_by
from greenproof.cli.flags import argument, from_dataclasses, option
from greenproof.cli.inputs import read_json
from greenproof.cli.options import IsolationFlag, Json, Setup, Timeout, Workdir, find_workdir
from greenproof.engine.interrupts import Interrupts
from greenproof.render.console import Page
from greenproof.render.progress import ProgressDisplay
from greenproof.rules.check import Check
from greenproof.rules.halts import Failure, Reason, UsageError
from greenproof.rules.request import Isolation, Request
from greenproof.rules.staleness import JudgeVerdict, StalenessRule
from greenproof.rules.wording import plural
from greenproof.settings.values import parse_skew
from greenproof.settings.verdicts import parse_verdict, verdict_keys
from greenproof.workflows import verdict as workflow

app = typer.Typer(help="Act on a verdict only if it is about this revision.", rich_markup_mode=None)


@dataclass(frozen=True, kw_only=True)
class JudgeFlags:
    judge: Annotated[str | None, option("--judge", "Exits 0 for a pass.", "CMD")] = None
    workdir: Workdir = None
    timeout: Timeout = None
    setup: Setup = None
    isolation: IsolationFlag = None
    json: Json = False

    def judge_head(self, worker: str | None, interrupts: Interrupts) -> JudgeVerdict:
        if not (self.judge and self.judge.strip()):
            raise UsageError("No judge was given.", 'Add one, as in --judge "pytest -q".')
        request = Request(
            workdir=find_workdir(self.workdir),
            check=Check(command=self.judge, setup=self.setup, timeout=self.timeout),
            isolation=Isolation(self.isolation or Isolation.AUTO),
        )
        with ProgressDisplay(request.target.confidence) as progress:
            return workflow.judge_head(request, worker, progress, interrupts)


@app.command()
@from_dataclasses
def judge(
    context: typer.Context,
    flags: JudgeFlags,
    worker: Annotated[str | None, option("--worker-session", "Whose work it is.", "ID")] = None,
) -> Ending:
    """Make a verdict on a snapshot of HEAD."""
    verdict = flags.judge_head(worker, context.obj)
    return Ending(
        reason=None if verdict.passed else Reason.CHECK_FAILED,
        keys={"verdict": verdict_keys(verdict)},
        show=lambda: print(f"{verdict.status.upper()} on commit {verdict.commit_sha}."),
    )


@app.command()
@from_dataclasses
def decide(
    context: typer.Context,
    file: Annotated[str, argument("FILE", "The verdict as JSON, or - for stdin.")],
    flags: JudgeFlags,
    skew: Annotated[
        float | None,
        option("--max-clock-skew", "For a verdict without ids: 5s.", "DURATION", parse_skew),
    ] = None,
    on_bounce: Annotated[str | None, option("--on-bounce", "Run for a fresh FAIL.", "CMD")] = None,
    metrics: Annotated[
        Path | None, option("--metrics-file", "Prometheus counters.", "FILE")
    ] = None,
    workspace: Annotated[str | None, option("--workspace", "Their label.", "NAME")] = None,
) -> Ending:
    """Say whether a verdict bounces its worker, is accepted, or is stale."""
    workdir, given = find_workdir(flags.workdir), parse_verdict(read_json(file, "The verdict"))
    rule = StalenessRule() if skew is None else StalenessRule(timedelta(seconds=skew))

    def count(ruled: workflow.Ruled) -> None:
        if metrics:
            # Slow to import, and most calls keep no counters.
            from greenproof.store.metrics import count_verdict

            label = workspace or workdir.name
            count_verdict(metrics, label, stale=ruled.action.stale, passed=ruled.verdict.passed)

    again = partial(flags.judge_head, given.worker_session, context.obj) if flags.judge else None
    *set_aside, last = workflow.decide(given, workdir, rule, judge=again, set_aside=count)
    action = last.action
    ending = Ending(
        reason=None
        if action.accept
        else Reason.CHECK_FAILED
        if action.bounce
        else Reason.VERDICT_STALE,
        keys=asdict(action)
        | {
            "verdict": verdict_keys(last.verdict),
            "head": last.head.sha,
            "rejudged": len(set_aside),
        },
        show=lambda: _show(last, len(set_aside)),
    )
    try:
        if on_bounce and action.bounce:
            workflow.bounce(on_bounce, last, workdir)
    except Failure as failure:
        ending = replace(stopped_by(failure), keys=ending.keys)
    # Only now, so that nothing comes between the look at HEAD and the action.
    count(last)
    return ending


def _show(ruled: workflow.Ruled, set_aside: int) -> None:
    action, page = ruled.action, Page(sys.stdout)
    if action.accept:
        page.line(("Accept: ", "bold green"), "this PASS is about the code as it stands.")
    elif action.bounce:
        page.line(("Bounce: ", "bold red"), "this FAIL is about the code as it stands.")
    elif action.rejudge:
        page.line(("Rejudge: ", "bold yellow"), "this FAIL is stale, so it bounces nobody.")
    else:
        why = "is stale" if action.stale else "names no commit or tree"
        page.line(("No action: ", "bold yellow"), f"this PASS {why}, so it approves nothing.")
    if set_aside:
        page.line(f"The verdict given was set aside, and HEAD judged {plural(set_aside, 'time')}.")
