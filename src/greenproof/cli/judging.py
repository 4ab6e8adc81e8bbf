"""The commands that judge a check or a change."""

import sys
from functools import partial
from pathlib import Path

from greenproof.api.options import (
    BacktestOptions,
    DoctorOptions,
    GateOptions,
    Options,
    ProbeOptions,
    RevertOptions,
)
from greenproof.api.project import Project, backtest_latest
from greenproof.cli.ending import Ending
from greenproof.cli.flags import takes
from greenproof.model.errors import Reason
from greenproof.model.statistics import upper_bound
from greenproof.model.text import percent, plural
from greenproof.model.verdict import Verdict
from greenproof.report.console import Page
from greenproof.report.lists import print_commit, print_sums


@takes(
    DoctorOptions,
    "check",
    "only",
    "max_flake_rate",
    "time_budget",
    "write_baseline",
    "html",
    outputs=True,
)
def doctor(workdir: Path, options: Options) -> Ending:
    """Say whether the check can be trusted, and what to fix if not."""
    return or_plan(Project(workdir).doctor(**options))


@takes(ProbeOptions, "check", "max_flake_rate", "runs", "warm", "time_budget", outputs=True)
def probe_check(workdir: Path, options: Options) -> Ending:
    """Bound the check's flake rate, and name the tests that flake."""
    return or_plan(Project(workdir).probe(**options))


@takes(GateOptions, "check", "base", "approve", "setup", "html", outputs=True)
def gate(workdir: Path, options: Options) -> Ending:
    """Say whether a change may be merged."""
    return Ending(Project(workdir).gate(**options))


@takes(RevertOptions, "check", "test", "base", "runner_b", outputs=True)
def revert_control(workdir: Path, options: Options) -> Ending:
    """Find out whether the patch causes a flake, or it was there before."""
    return Ending(Project(workdir).revert_control(**options))


def or_plan(verdict: Verdict) -> Ending:
    if verdict.view or verdict.reason:
        return Ending(verdict)
    keys = verdict.to_json()
    runs, confidence = keys["planned_runs"], keys["confidence"]
    sentence = (
        f"{plural(runs, 'run')} planned. If they agree, the flake rate is at most "
        f"{percent(upper_bound(0, runs, confidence))} at {confidence * 100:g}% confidence."
    )
    return Ending(verdict, lambda: print(sentence))


@takes(BacktestOptions, "check", "last", "code_only", "setup")
def backtest(workdir: Path, options: Options, as_json: bool) -> Ending:
    """Show what the gate would have blocked of the latest commits, and at what cost."""
    page = options["progress"].page
    # On a terminal, lines must go through the progress bar's page, or it would draw over them.
    if not (as_json or (page.fancy and sys.stdout.isatty())):
        page = Page(sys.stdout)
    verdict, results = backtest_latest(workdir, options, partial(print_commit, page))
    interrupted = verdict.reason is Reason.INTERRUPTED
    return Ending(verdict, partial(print_sums, results, interrupted=interrupted))
