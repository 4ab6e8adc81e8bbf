"""From options and the config file to a request."""

import os
from dataclasses import replace
from pathlib import Path

from greenproof.api.config import Probe, find_config
from greenproof.api.options import Options
from greenproof.judge.context import Request
from greenproof.judge.excuses.approvals import Approval
from greenproof.judge.excuses.given import read_given
from greenproof.judge.excuses.rule import Excuses
from greenproof.judge.policy import CONFIG_NAMES, PolicySource
from greenproof.model.errors import UsageError
from greenproof.model.findings import Dimension, Gate
from greenproof.model.progress import Progress
from greenproof.model.request import (
    DEFAULT_EXPIRY,
    DEFAULT_PARTS,
    Check,
    ControlOptions,
    Fixtures,
    GuardOptions,
    Isolation,
    Target,
    matcher,
)
from greenproof.model.secrets import unmasked
from greenproof.model.statistics import rate_for_loop, runs_for
from greenproof.model.values import MAX_RUNS
from greenproof.repo.inputs import read_bytes


def progress_of(options: Options) -> Progress:
    given = options.get("progress")
    return given if isinstance(given, Progress) else Progress(given, options.get("cancel"))


def build_request(workdir: Path, options: Options, *, needs_check: bool = True) -> Request:
    """With the gates of `probe-check`."""
    file, get = find_config(options.get("config"), workdir), options.get
    config, probe, policy = file.check, file.check.deterministic_probe, file.policy.as_policy()
    command = unmasked(get("check", config.command) or "")
    if needs_check and not (command.strip() or get("plan")):
        raise UsageError(
            "No check was given.",
            "Put it after `--`, as in `greenproof doctor -- pytest`, "
            "or set check.command in greenproof.yml.",
        )
    for one, other in _CONTRADICTIONS:
        if get(one) and get(other):
            raise UsageError(
                f"--{one} and --{other} contradict each other.".replace("_", "-"), "Drop one."
            )
    dimensions = get("dimension") or probe.adversarial.dimensions()
    request = Request(
        workdir=workdir,
        check=Check(
            command=command,
            setup=get("setup") or config.setup,
            reset=get("reset") or config.reset,
            junit=_within(workdir, get("junit") or config.junit),
            coverage_file=_within(workdir, get("coverage_file")),
            timeout=get("timeout") or config.timeout,
            fingerprint=DEFAULT_PARTS.union(probe.fingerprint),
        ),
        target=_target(options, probe),
        isolation=Isolation(get("isolation", config.isolation)),
        jobs=get("jobs", config.jobs),
        services_per_lane=config.services_per_lane,
        time_budget=get("time_budget"),
        dimensions=frozenset(() if get("no_adversarial") else map(Dimension, dimensions)),
        warm=get("warm", False),
        fresh=get("fresh", False),
        strict=get("strict", False),
        allowed_services=tuple(get("allow_service", ())),
        disposable_services=policy.disposable_services,
        base=get("base"),
        mutants=not get("no_mutants"),
        mutate_command=get("mutate_cmd"),
        min_mutation_score=get("min_mutation_score"),
        excuses=Excuses(
            approvals=tuple(Approval(covers=id_) for id_ in get("approve", ())),
            allowed=tuple(get("allow_test_change", ())),
            waived=frozenset(get("waive", ())),
        ),
        guards=_guards(workdir, options),
        control=_control(workdir, options),
        policy=PolicySource(
            config=named.parent.resolve() / named.name if (named := get("config")) else None,
            working=policy,
            settings=tuple(get("policy", ())),
        ),
    )
    return _on_runner(request, get("runner"))


def probe_request(workdir: Path, options: Options, *, needs_check: bool = True) -> Request:
    """Only counting gets the config's time budget."""
    request = build_request(workdir, options, needs_check=needs_check)
    probe = find_config(options.get("config"), workdir).check.deterministic_probe
    return replace(request, time_budget=request.time_budget or probe.time_budget)


def doctor_request(workdir: Path, options: Options, *, needs_check: bool = True) -> Request:
    request = probe_request(workdir, options, needs_check=needs_check)
    gates = frozenset(map(Gate, options.get("only") or Gate))
    named = options.get("dimension", ())
    dimensions = frozenset(d for d in request.dimensions if d.gate in gates or d in named)
    return replace(request, gates=gates, dimensions=dimensions)


def gate_request(workdir: Path, options: Options) -> Request:
    request = build_request(workdir, options)
    given = read_given(options["approvals"]) if "approvals" in options else None
    elsewhere = (each.as_approval() for each in given.approvals) if given else ()
    approvals = (*request.excuses.approvals, *elsewhere)
    return replace(
        request,
        excuses=replace(request.excuses, approvals=approvals, given=given),
        gates=frozenset({Gate.ADEQUACY}),
        dimensions=frozenset(),
        # A target in the config is the doctor's, and may be thousands of runs.
        target=Target(runs=options.get("runs")),
        strict=True,
        decides=True,
        of_change=True,
        guards=replace(request.guards, needs_config="check" not in options),
    )


_CONTRADICTIONS = (
    ("no_adversarial", "dimension"),
    ("plan", "write_baseline"),
    ("no_mutants", "mutate_cmd"),
    ("no_mutants", "min_mutation_score"),
)


def _within(workdir: Path, path: str | None) -> str | None:
    """A path from the workdir, so that it is looked for in each workspace."""
    if path and Path(path).is_absolute() and Path(path).resolve().is_relative_to(workdir):
        return os.path.relpath(Path(path).resolve(), workdir)
    return path


def _on_runner(request: Request, runner: str | None) -> Request:
    if not runner or runner == request.runner:
        return request
    outside = [path for path in request.check.reports if Path(path).parts[0] in ("/", "..")]
    if outside or request.isolation is Isolation.SANDBOX:
        raise UsageError(
            f"{outside[0] if outside else 'The sandbox'} is out of reach on {runner}.",
            "Have the check write it in the workdir." if outside else "Leave out --isolation.",
        )
    return replace(request, runner=runner, isolation=Isolation.COPY)


def _guards(workdir: Path, options: Options) -> GuardOptions:
    blocked, allowed = (
        tuple(options.get(name, ())) for name in ("blocked_path", "allow_test_change")
    )
    # A bad glob is refused before any run.
    matcher(blocked + allowed)
    named = [
        *(workdir / name for name in CONFIG_NAMES),
        *filter(None, map(options.get, ("config", "tasks"))),
    ]
    return GuardOptions(
        blocked=blocked,
        # A link, and what it leads to.
        own_files=tuple(path for n in named for path in (n.parent.resolve() / n.name, n.resolve())),
        integrity_command=options.get("integrity_cmd"),
        holdout=_holdout(workdir, folder) if (folder := options.get("holdout")) else None,
    )


def _holdout(workdir: Path, named: Path) -> Path:
    folder = named.resolve()
    if not (folder.is_dir() and any(folder.iterdir())):
        raise UsageError(f"--holdout {named} is no folder with tests in it.", "Check its spelling.")
    root = next((p for p in (workdir, *workdir.parents) if (p / ".git").exists()), workdir)
    if folder.is_relative_to(root) or root.is_relative_to(folder):
        raise UsageError(
            f"--holdout {named} is not apart from the repository, where an agent can read it.",
            "Move the held-out tests to a folder of their own, outside the repository.",
        )
    return folder


def _control(workdir: Path, options: Options) -> ControlOptions:
    get = options.get
    return ControlOptions(
        k=get("k"),
        runner_b=get("runner_b", ControlOptions.runner_b),
        keep=tuple(get("keep", ())),
        seed=get("seed"),
        input=read_bytes(options["input"], "--input") if get("input") else None,
        fixtures=Fixtures(
            folder=_within(workdir, get("fixtures")) or Fixtures.folder,
            excluded=tuple(get("fixture_exclude", ())),
            modes=get("fixture_modes", False),
        ),
        expires=get("expires", DEFAULT_EXPIRY),
    )


def _target(options: Options, config: Probe) -> Target:
    rate, runs, checks, risk = map(
        options.get, ("max_flake_rate", "runs", "loop_checks", "loop_risk")
    )
    if checks or risk:
        if rate or not (checks and risk):
            raise UsageError(
                "--loop-checks and --loop-risk go together, in place of --max-flake-rate.",
                "Write, for example, --loop-checks 60 --loop-risk 1%.",
            )
        rate = rate_for_loop(checks, risk)
    # Either flag replaces the config's whole target: `--runs 20` is no attempt at its rate.
    if not (rate or runs):
        rate, runs = config.max_flake_rate, config.runs
    confidence = options.get("confidence", config.confidence)
    if rate and not runs and (rate < 1 / MAX_RUNS or runs_for(rate, confidence) > MAX_RUNS):
        raise UsageError(
            f"A flake rate of {rate:.3g} needs more than the limit of {MAX_RUNS:,} runs.",
            "Choose a larger rate.",
        )
    return Target(confidence=confidence, max_flake_rate=rate, runs=runs)
