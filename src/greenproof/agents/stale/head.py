"""Judging HEAD, and acting on a verdict only while it is fresh."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from greenproof.agents.stale.rule import (
    Action,
    CommitMeta,
    JudgeVerdict,
    StalenessRule,
    act_on,
    read_head,
)
from greenproof.engine.runner import LocalRunner
from greenproof.engine.trial import SANDBOX, Mode
from greenproof.engine.workspaces.bubblewrap import require_sandbox
from greenproof.judge.context import Request
from greenproof.measure.workbench import open_workbench
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import describe_exit
from greenproof.model.progress import Progress
from greenproof.model.request import Isolation
from greenproof.repo.git import ambient_environment
from greenproof.toolchains.results import obstacle

MAX_JUDGEMENTS = 5


@dataclass(frozen=True)
class Ruled:
    verdict: JudgeVerdict
    action: Action
    head: CommitMeta


def judge_head(request: Request, worker: str | None, progress: Progress) -> JudgeVerdict:
    """`request.check` is the judge."""
    # Dated before the snapshot: whatever was committed later is newer than the verdict.
    began = datetime.now(UTC)
    # --setup runs in a plain copy.
    with open_workbench(
        replace(request, isolation=Isolation.COPY), progress, keep_blobs=False
    ) as bench:
        commit = bench.snapshot.commit or read_head(bench.snapshot.root).sha
        assert commit
        if request.isolation is Isolation.SANDBOX:
            require_sandbox()
        engine = bench.engine_for(commit, LocalRunner(), confined=False)
        progress.activity(f"Judging {commit[:10]}")
        mode = SANDBOX if request.isolation is Isolation.SANDBOX else Mode()
        run = engine.run_one(bench.fresh_trial(), mode)
    if blocked := obstacle(run):
        cause = f"The judge gave no verdict. {blocked.cause}"
        raise GreenproofError(Reason.EXECUTION_FAILURE, cause, blocked.fix, output=run.output_tail)
    return JudgeVerdict(commit, began, "pass" if run.green else "fail", worker)


def decide(
    verdict: JudgeVerdict,
    workdir: Path,
    rule: StalenessRule,
    *,
    judge: Callable[[], JudgeVerdict] | None,
    set_aside: Callable[[Ruled], None],
) -> list[Ruled]:
    """Each verdict that was considered. The last one stands."""
    rulings: list[Ruled] = []
    while True:
        rulings.append(ruled := Ruled(verdict, *act_on(verdict, workdir, rule)))
        if ruled.action.accept or ruled.action.bounce or not judge or len(rulings) > MAX_JUDGEMENTS:
            return rulings
        set_aside(ruled)
        verdict = judge()


def bounce(command: str, ruled: Ruled, workdir: Path) -> None:
    variables = {
        "GREENPROOF_COMMIT": ruled.head.sha or "",
        "GREENPROOF_WORKER_SESSION": (ruled.verdict.worker_session or "").replace("\0", ""),
    }
    done = subprocess.run(
        ["/bin/sh", "-c", command],
        cwd=workdir,
        env=ambient_environment() | variables,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
    )
    if done.returncode:
        raise GreenproofError(
            Reason.EXECUTION_FAILURE,
            f"The --on-bounce command `{command}` failed ({describe_exit(done.returncode)}).",
            "The verdict is a fresh FAIL, and its worker may not have been told.",
        )
