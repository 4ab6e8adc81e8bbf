"""`doctor`, `probe-check`, `gate` and `revert-control`: the commands of the public API."""

from pathlib import Path

from greenproof.api.project import Project
from greenproof.cli.ending import Ending
from greenproof.cli.flags import takes
from greenproof.rules.bounds import upper_bound
from greenproof.rules.verdict import Verdict
from greenproof.rules.wording import percent, plural
from greenproof.settings.options import (
    DoctorOptions,
    GateOptions,
    Options,
    ProbeOptions,
    RevertOptions,
)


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
