"""The flags that measuring commands share, and their merging with the config file."""

import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from greenproof.cli.flags import argument, one_of, option, whole_number
from greenproof.engine.scheduler import MAX_JOBS
from greenproof.rules.bounds import rate_for_loop, runs_for
from greenproof.rules.check import DEFAULT_PARTS, Check
from greenproof.rules.findings import VARIED, Dimension, Gate
from greenproof.rules.halts import UsageError
from greenproof.rules.request import Isolation, Request
from greenproof.rules.target import Target
from greenproof.runners.names import parse_runner
from greenproof.settings.defaults import Defaults, find_defaults
from greenproof.settings.values import MAX_RUNS, parse_confidence, parse_duration, parse_rate

Workdir = Annotated[Path | None, option("--workdir", "Run the check in this folder.", "DIR")]
Json = Annotated[bool, option("--json", "Print one JSON object on stdout.")]
Words = Annotated[list[str] | None, argument("[-- CHECK...]", "The test command.")]
CheckString = Annotated[str | None, option("--check", "The check, as a shell string.", "CMD")]
Timeout = Annotated[
    float | None, option("--timeout", "The limit for one run.", "DURATION", parse_duration)
]
IsolationFlag = Annotated[
    str | None, option("--isolation", "auto, sandbox or copy.", "KIND", one_of(Isolation))
]
Setup = Annotated[str | None, option("--setup", "Run once, before any run.", "CMD")]
RunnerFlag = Annotated[
    str | None,
    option("--runner", "ssh://, podman://, docker:// or dask://.", "RUNNER", parse_runner),
]
Base = Annotated[str | None, option("--base", "Judge the change since this.", "REV")]
Runs = Annotated[int | None, option("--runs", "Make exactly N runs.", "N", whole_number(MAX_RUNS))]
TimeBudget = Annotated[
    float | None, option("--time-budget", "For the whole command.", "DURATION", parse_duration)
]
Waive = Annotated[
    list[str] | None,
    option("--waive", "Only warn of this gate or cause.", "NAME", one_of([*Gate, *Dimension])),
]


@dataclass(frozen=True, kw_only=True)
class CheckFlags:
    words: Words = None
    check: CheckString = None
    workdir: Workdir = None
    config: Annotated[Path | None, option("--config", "Not greenproof.yml.", "FILE")] = None
    json: Json = False
    timeout: Timeout = None
    jobs: Annotated[
        int | None, option("--jobs", "Runs at once. Default: CPUs.", "N", whole_number(MAX_JOBS))
    ] = None
    isolation: IsolationFlag = None
    setup: Setup = None
    reset: Annotated[
        str | None, option("--reset", "Run between two runs in one workspace.", "CMD")
    ] = None
    junit: Annotated[
        str | None, option("--junit", "JUnit XML that the check writes: file or glob.", "PATH")
    ] = None


@dataclass(frozen=True, kw_only=True)
class ProbeFlags:
    max_flake_rate: Annotated[
        float | None, option("--max-flake-rate", "The bound to reach.", "RATE", parse_rate)
    ] = None
    loop_checks: Annotated[
        int | None,
        option("--loop-checks", "Derive it for a loop this long...", "N", whole_number(MAX_RUNS)),
    ] = None
    loop_risk: Annotated[
        float | None, option("--loop-risk", "...and this chance of a flake.", "RATE", parse_rate)
    ] = None
    runs: Runs = None
    confidence: Annotated[
        float | None, option("--confidence", "Of the bound: 0.95.", "RATE", parse_confidence)
    ] = None
    time_budget: TimeBudget = None
    plan: Annotated[bool, option("--plan", "Print the number of runs, and make none.")] = False
    warm: Annotated[bool, option("--warm", "Fork runs from a started pytest.")] = False
    fresh: Annotated[bool, option("--fresh", "Reuse no clean run of an earlier call.")] = False
    no_adversarial: Annotated[bool, option("--no-adversarial", "Do not perturb the check.")] = False
    dimension: Annotated[
        list[str] | None,
        option("--dimension", "Perturb only this; repeatable.", "NAME", one_of(VARIED)),
    ] = None
    waive: Waive = None


def on_runner(request: Request, runner: str | None) -> Request:
    if not runner or runner == request.runner:
        return request
    outside = [path for path in request.check.reports if Path(path).parts[0] in ("/", "..")]
    if outside or request.isolation is Isolation.SANDBOX:
        raise UsageError(
            f"{outside[0] if outside else 'The sandbox'} is out of reach on {runner}.",
            "Have the check write it in the workdir." if outside else "Leave out --isolation.",
        )
    return replace(request, runner=runner, isolation=Isolation.COPY)


def find_workdir(flag: Path | None) -> Path:
    workdir = (flag or Path()).expanduser().resolve()
    if not workdir.is_dir():
        raise UsageError(f"The workdir {flag} is not a folder.", "Check the path in --workdir.")
    return workdir


def within_workdir(path: str | None, workdir: Path) -> str | None:
    """A report's path from the workdir, so that it is looked for in each workspace."""
    if path and Path(path).is_absolute() and Path(path).resolve().is_relative_to(workdir):
        return os.path.relpath(Path(path).resolve(), workdir)
    return path


def build_request(flags: CheckFlags, probe: ProbeFlags, *, needs_check: bool = True) -> Request:
    workdir = find_workdir(flags.workdir)
    config = find_defaults(flags.config, workdir)
    check = Check(
        command=_command(flags, config, required=needs_check and not probe.plan),
        setup=flags.setup or config.setup,
        reset=flags.reset or config.reset,
        junit=within_workdir(flags.junit or config.junit, workdir),
        timeout=flags.timeout or config.timeout,
        fingerprint=DEFAULT_PARTS.union(config.fingerprint),
    )
    return Request(
        workdir=workdir,
        check=check,
        target=_target(probe, config),
        isolation=Isolation(flags.isolation or config.isolation),
        jobs=flags.jobs or config.jobs,
        time_budget=probe.time_budget or config.time_budget,
        dimensions=_dimensions(probe, config),
        warm=probe.warm,
        fresh=probe.fresh,
        waived=frozenset(probe.waive or ()),
    )


def _command(flags: CheckFlags, config: Defaults, *, required: bool) -> str:
    if flags.words and flags.check is not None:
        raise UsageError(
            f"The check was given twice: with --check, and as `{shlex.join(flags.words)}`.",
            'Quote the whole command, as in --check "pytest -q", or put it after `--`.',
        )
    command = shlex.join(flags.words) if flags.words else flags.check
    if command is None:
        command = config.command
    if required and not (command and command.strip()):
        raise UsageError(
            "No check was given.",
            "Put it after `--`, as in `greenproof doctor -- pytest`, "
            "or set check.command in greenproof.yml.",
        )
    return command or ""


def _dimensions(flags: ProbeFlags, config: Defaults) -> frozenset[Dimension]:
    if flags.no_adversarial and flags.dimension:
        raise UsageError("--no-adversarial and --dimension contradict each other.", "Drop one.")
    if flags.no_adversarial:
        return frozenset()
    return frozenset(map(Dimension, flags.dimension or config.dimensions))


def _target(flags: ProbeFlags, config: Defaults) -> Target:
    rate, runs = flags.max_flake_rate, flags.runs
    if flags.loop_checks or flags.loop_risk:
        if rate or not (flags.loop_checks and flags.loop_risk):
            raise UsageError(
                "--loop-checks and --loop-risk go together, in place of --max-flake-rate.",
                "Write, for example, --loop-checks 60 --loop-risk 1%.",
            )
        rate = rate_for_loop(flags.loop_checks, flags.loop_risk)
    # Either flag replaces the config's whole target: `--runs 20` is no attempt at its rate.
    if not (rate or runs):
        rate, runs = config.max_flake_rate, config.runs
    confidence = flags.confidence or config.confidence
    if rate and not runs and (rate < 1 / MAX_RUNS or runs_for(rate, confidence) > MAX_RUNS):
        raise UsageError(
            f"A flake rate of {rate:.3g} needs more than the limit of {MAX_RUNS:,} runs.",
            "Choose a larger rate.",
        )
    return Target(confidence=confidence, max_flake_rate=rate, runs=runs)
