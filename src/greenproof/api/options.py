"""Every option, declared once: as a keyword of the API, and as the flag of the same name."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Annotated, Any, TypedDict, get_args, get_type_hints

from greenproof.agents.hosts import HOSTS
from greenproof.engine.remote.runner import parse_runner, parse_runner_b
from greenproof.judge.excuses.approvals import parse_id
from greenproof.judge.policy import pairs, parse_setting
from greenproof.model import values
from greenproof.model.conditions import SEEDS
from greenproof.model.errors import UsageError
from greenproof.model.findings import VARIED, WAIVABLE, Gate
from greenproof.model.progress import Progress
from greenproof.model.request import MAX_JOBS, Isolation
from greenproof.model.values import parse_duration, parse_rate

MAX_ITERATIONS = MAX_FIXED_K = MAX_COMMITS = 10_000
# What `parse_options` gives: only those that were set, each as its parser returned it.
Options = dict[str, Any]
# A number, or its spelling on the command line, as "5m" or "1%".
Number = float | str
Texts = Sequence[str]
File = str | PathLike[str]


@dataclass(frozen=True)
class Flag:
    help: str
    # None: a switch.
    metavar: str | None = None
    parse: Callable[[str], Any] = str
    repeatable: bool = False


def one_of(names: Iterable[str]) -> Callable[[str], str]:
    return partial(values.parse_name, names=list(names))


def whole_number(most: int, least: int = 1) -> Callable[[str], int]:
    return partial(values.parse_count, most=most, least=least)


def _many(text: str, metavar: str, parse: Callable[[str], Any] = str) -> Flag:
    return Flag(text, metavar, parse, repeatable=True)


def _duration(text: str) -> Flag:
    return Flag(text, "DURATION", parse_duration)


_RUNS, _SEED = whole_number(values.MAX_RUNS), whole_number(SEEDS[-1], 0)
_ITERATIONS = whole_number(MAX_ITERATIONS)
Base = Annotated[str, Flag("Judge the change since this commit.", "REV")]
Fresh = Annotated[bool, Flag("Do not reuse stored runs. Recorded flakes still count.")]
Runs = Annotated[int, Flag("Make exactly N runs.", "N", _RUNS)]
TimeBudget = Annotated[Number, _duration("Time limit for the whole command.")]
Waive = Annotated[
    Texts,
    _many("Turn the errors of this gate or dimension into warnings.", "NAME", one_of(WAIVABLE)),
]
Dimensions = Annotated[
    Texts, _many("Vary only this dimension; repeatable.", "NAME", one_of(VARIED))
]
Runner = Annotated[str, Flag("ssh://, podman://, docker:// or dask://.", "RUNNER", parse_runner)]


class RunOptions(TypedDict, total=False):
    timeout: Annotated[Number, _duration("Time limit for one run.")]
    isolation: Annotated[str, Flag("auto, sandbox or copy.", "KIND", one_of(Isolation))]
    setup: Annotated[str, Flag("Run once, before any run.", "CMD")]
    # These two have no flag.
    progress: Callable[[str], object] | Progress
    cancel: Event


class CheckOptions(RunOptions, total=False):
    check: Annotated[str | Texts, Flag("The check, as a shell string.", "CMD")]
    config: Annotated[File, Flag("Read this file instead of greenproof.yml.", "FILE", Path)]
    jobs: Annotated[int, Flag("Runs at once. Default: CPUs.", "N", whole_number(MAX_JOBS))]
    reset: Annotated[str, Flag("Run between two runs in one workspace.", "CMD")]
    junit: Annotated[File, Flag("JUnit XML that the check writes: file or glob.", "PATH")]


class CountOptions(CheckOptions, total=False):
    max_flake_rate: Annotated[
        Number, Flag("Show that the flake rate is at most this.", "RATE", parse_rate)
    ]
    loop_checks: Annotated[
        int, Flag("How often your loop runs the check. Use with --loop-risk.", "N", _RUNS)
    ]
    loop_risk: Annotated[
        Number, Flag("The accepted chance of a flake in that loop.", "RATE", parse_rate)
    ]
    runs: Runs
    confidence: Annotated[
        Number, Flag("Confidence of the bound. Default: 0.95.", "RATE", values.parse_confidence)
    ]
    time_budget: TimeBudget
    plan: Annotated[bool, Flag("Print the number of runs, and make none.")]
    warm: Annotated[bool, Flag("Fork runs from a started pytest.")]
    fresh: Fresh
    no_adversarial: Annotated[bool, Flag("Do not vary the order, seeds, date or other dimensions.")]
    dimension: Dimensions
    waive: Waive


class AdequacyOptions(TypedDict, total=False):
    base: Base
    policy: Annotated[
        Texts | Mapping[str, str | Texts],
        _many("Set a key of the policy for this call; repeatable.", "NAME=VALUE", parse_setting),
    ]
    coverage_file: Annotated[
        File, Flag("An LCOV, Cobertura or Go coverage report that the check writes.", "PATH")
    ]
    mutate_cmd: Annotated[
        str, Flag("A command that breaks the code. The check must then fail.", "CMD")
    ]
    min_mutation_score: Annotated[
        Number, Flag("The share of mutants that the tests must catch.", "RATE", values.parse_share)
    ]
    no_mutants: Annotated[bool, Flag("Measure only which lines run.")]


class GatesOptions(CountOptions, AdequacyOptions, total=False):
    only: Annotated[Texts, _many("Run this gate; repeatable.", "GATE", one_of(Gate))]
    strict: Annotated[bool, Flag("Fail a gate that cannot be measured.")]
    allow_service: Annotated[Texts, _many("Let the check use this service.", "ADDR")]


class GuardingOptions(TypedDict, total=False):
    blocked_path: Annotated[
        Texts, _many("Paths that the change may not touch; repeatable.", "GLOB")
    ]
    allow_test_change: Annotated[Texts, _many("Approve a change to these files or tests.", "GLOB")]
    integrity_cmd: Annotated[str, Flag("A command that prints the id of each test.", "CMD")]


class ExpiryOptions(TypedDict, total=False):
    expires: Annotated[
        Number, Flag("How long a freeze lasts. Default: 14d.", "DURATION", values.parse_expiry)
    ]


class MatrixOptions(ExpiryOptions, total=False):
    k: Annotated[
        int,
        Flag(
            "Runs of each tree on each runner. Default: chosen from trial runs.",
            "N",
            whole_number(MAX_FIXED_K),
        ),
    ]
    runner_b: Annotated[str, Flag("The second runner. Default: sandbox.", "RUNNER", parse_runner_b)]
    keep: Annotated[Texts, _many("Keep this path's change in the runs without the patch.", "PATH")]
    fixtures: Annotated[File, Flag("Test data that must be the same in every run.", "DIR")]
    fixture_exclude: Annotated[Texts, _many("Ignore these files among the fixtures.", "GLOB")]
    fixture_modes: Annotated[bool, Flag("Compare the fixtures' file modes too.")]


class ProbeOptions(CountOptions, total=False):
    runner: Runner


class DoctorOptions(GatesOptions, total=False):
    write_baseline: Annotated[bool, Flag("Record today's faults, so that only new ones fail.")]
    runner: Runner


class HookOptions(CheckOptions, AdequacyOptions, GuardingOptions, total=False):
    runs: Runs
    fresh: Fresh
    waive: Waive
    time_budget: TimeBudget


class HoldoutOptions(TypedDict, total=False):
    holdout: Annotated[File, Flag("Tests outside the repository that must pass too.", "DIR", Path)]


class GateOptions(HookOptions, MatrixOptions, HoldoutOptions, total=False):
    approve: Annotated[
        Texts, _many("Approve this violation, or all, in this call.", "ID", parse_id)
    ]
    approvals: Annotated[File, Flag("Count what `github approvals` wrote there.", "FILE", Path)]
    runner: Runner


class BacktestOptions(GateOptions, total=False):
    last: Annotated[int, Flag("Judge N commits. Default: 20.", "N", whole_number(MAX_COMMITS))]
    code_only: Annotated[bool, Flag("Take only commits that change code other than tests.")]
    # These are about one change, so here they have no flag.
    base: str
    keep: Texts
    holdout: File
    approvals: File


class RevertOptions(CheckOptions, MatrixOptions, total=False):
    test: Annotated[str, Flag("The test to run. Default: the first to fail.", "ID")]
    seed: Annotated[int, Flag("Use this random seed in every run.", "N", _SEED)]
    input: Annotated[File, Flag("The first failing input, to replay.", "FILE", Path)]
    base: Base
    time_budget: TimeBudget


class RerunOptions(CheckOptions, total=False):
    test: Annotated[Texts, _many("Run only these tests; under pytest, in this order.", "ID")]
    as_collected: Annotated[bool, Flag("Run all tests unshuffled, in one process.")]
    shuffle: Annotated[int, Flag("Shuffle by this seed.", "N", _SEED)]
    twice: Annotated[bool, Flag("Run each test twice in a row.")]
    seed: Annotated[int, Flag("The random seed.", "N", _SEED)]
    hash_seed: Annotated[int, Flag("PYTHONHASHSEED.", "N", _SEED)]
    timezone: Annotated[str, Flag("The timezone, as in TZ.", "ZONE")]
    locale: Annotated[str, Flag("The locale, as in LC_ALL.", "NAME")]
    vary: Annotated[Texts, _many("Set a dimension, as in timezone=UTC.", "NAME=VALUE")]
    clock: Annotated[str, Flag("Start at this date and time.", "ISO", values.parse_instant)]
    load: Annotated[bool, Flag("Keep the CPUs busy.")]
    copies: Annotated[bool, Flag("Run two copies at once.")]
    xdist: Annotated[bool, Flag("Spread the tests over two workers.")]
    focus: Annotated[str, Flag("Judge by this test alone.", "ID")]
    repeat: Annotated[int, Flag("Try up to N times.", "N", _RUNS)]
    runner: Runner


class OneTestOptions(CheckOptions, total=False):
    time_budget: TimeBudget
    dimension: Dimensions


class WhyOptions(OneTestOptions, total=False):
    from_: Annotated[File, Flag("The JUnit report of the job that failed.", "REPORT", Path)]
    runs: Runs


class BisectOptions(OneTestOptions, total=False):
    good: Annotated[str, Flag("A commit on which the test did not flake.", "REV")]
    runner: Runner


class ProofOptions(OneTestOptions, total=False):
    base: Base


class HistoryOptions(TypedDict, total=False):
    store: Annotated[File, Flag("Default: .greenproof/history.sqlite.", "FILE", Path)]


class IntakeOptions(HistoryOptions, total=False):
    commit: Annotated[str, Flag("The commit that was tested. Default: HEAD.", "REV")]


class QuarantineOptions(TypedDict, total=False):
    owner: Annotated[str, Flag("Who will mend the test.", "NAME")]
    expires: Annotated[
        Number, Flag("How long it lasts. Default: 14d.", "DURATION", values.parse_expiry)
    ]
    reason: Annotated[str, Flag("What is known of the flake.", "TEXT")]


class LoopOptions(GatesOptions, GuardingOptions, HoldoutOptions, total=False):
    """Receipts store these names."""

    exec: Annotated[str, Flag("The agent: any shell command.", "CMD")]
    tasks: Annotated[File, Flag("A task list, in YAML.", "FILE", Path)]
    max_iterations: Annotated[int, Flag("Stop after N iterations. Default: 10.", "N", _ITERATIONS)]
    once: Annotated[bool, Flag("Stop after one iteration.")]
    max_time: Annotated[Number, _duration("Time limit for the whole loop.")]
    agent_timeout: Annotated[
        Number, _duration("Time limit for one call of the agent. Default: 30m.")
    ]
    no_progress_k: Annotated[
        int, Flag("Stop after N iterations without progress. Default: 3.", "N", _ITERATIONS)
    ]
    failures_cmd: Annotated[str, Flag("A command that prints the id of each failing test.", "CMD")]
    converged_exit: Annotated[
        int, Flag("The exit code for success. Default: 0.", "N", whole_number(255, 0))
    ]
    isolate: Annotated[bool, Flag("Run the agent in a sandbox.")]
    key_env: Annotated[Texts, _many("Pass this variable into the agent's sandbox.", "NAME")]
    egress_allow: Annotated[
        Texts,
        _many("Let the sandboxed agent reach this address.", "HOST:PORT", values.parse_address),
    ]
    run_id: Annotated[str, Flag("A name for this loop and its receipt.", "ID", values.parse_run_id)]
    resume: Annotated[bool, Flag("Go on with the last run, or --run-id.")]
    runner: Runner


class JudgeOptions(RunOptions, total=False):
    judge: Annotated[str, Flag("The command that judges. It exits 0 for a pass.", "CMD")]


class HeadOptions(JudgeOptions, total=False):
    worker_session: Annotated[str, Flag("The id of the worker whose commit is judged.", "ID")]


class DecideOptions(JudgeOptions, total=False):
    max_clock_skew: Annotated[
        Number,
        Flag(
            "How far clocks may differ, for a verdict with only a time. Default: 5s.",
            "DURATION",
            values.parse_skew,
        ),
    ]
    on_bounce: Annotated[str, Flag("A command to run on a FAIL that is not stale.", "CMD")]
    metrics_file: Annotated[File, Flag("Keep Prometheus counters in this file.", "FILE", Path)]
    workspace: Annotated[str, Flag("The workspace label of those counters.", "NAME")]


class InitOptions(TypedDict, total=False):
    check: Annotated[str, Flag("The check, as a shell string.", "CMD")]
    force: Annotated[bool, Flag("Replace an existing config.")]
    timeout: Annotated[Number, _duration("Time limit for its one run. Default: 60s.")]
    agent: Annotated[
        Texts, _many(f"Add the hook for {', '.join(HOSTS)}; repeatable.", "NAME", one_of(HOSTS))
    ]
    ci: Annotated[str, Flag("Add a workflow for github.", "NAME", one_of(("github",)))]
    progress: Progress


class ReplayOptions(TypedDict, total=False):
    iteration: Annotated[int, Flag("The iteration to replay. Default: the last.", "N", _ITERATIONS)]
    progress: Progress


@cache
def flags_of(kind: type) -> dict[str, Flag | None]:
    hints = get_type_hints(kind, include_extras=True)
    return {
        n: next((a for a in get_args(hint) if isinstance(a, Flag)), None)
        for n, hint in hints.items()
    }


def flag_name(option: str) -> str:
    return f"--{option.strip('_').replace('_', '-')}"


def parse_options(kind: type, given: Mapping[str, Any]) -> Options:
    known, parsed = flags_of(kind), {}
    for name, value in given.items():
        try:
            if name not in known:
                raise UsageError(
                    f"There is no option {name}.",
                    values.sentence(ValueError(values.suggest(name, list(known)))),
                )
            if value is not None and (value is not False or _takes_a_value(known[name])):
                parsed[name] = _parse(name, known[name], value)
        except ValueError as error:
            raise UsageError(
                f"Invalid value for '{flag_name(name)}':", values.sentence(error)
            ) from None
    return parsed


def _takes_a_value(flag: Flag | None) -> bool:
    return not flag or bool(flag.metavar)


def _parse(name: str, flag: Flag | None, value: Any) -> Any:
    if not flag:
        if not (
            isinstance(value, Event)
            if name == "cancel"
            else isinstance(value, Progress) or callable(value)
        ):
            raise ValueError(
                "It must be a threading.Event" if name == "cancel" else "It must be a function"
            )
        return value
    if not flag.metavar:
        if value is not True:
            raise ValueError(f"{value!r} is neither True nor False")
        return True
    if name == "policy" and isinstance(value, Mapping):
        value = [f"{key}={_text(item)}" for key, item in pairs(value)]
    several = isinstance(value, list | tuple | set | frozenset)
    if flag.repeatable:
        return [flag.parse(_text(one)) for one in (value if several else [value])]
    return flag.parse(
        shlex.join(map(_text, value)) if several and name == "check" else _text(value)
    )


def _text(value: object) -> str:
    if (
        isinstance(value, bool)
        or not isinstance(value, str | int | float | PathLike)
        or "\0" in str(value)
    ):
        raise ValueError(f"{value!r} is not text or a number")
    return str(value)
