"""Running a project's check once, to say what it holds and what greenproof can do with it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from greenproof.engine.trial import Trial
from greenproof.engine.watching import strace_problem
from greenproof.engine.workspaces.bubblewrap import sandbox_problem
from greenproof.measure.clock_shim import choose_shim
from greenproof.measure.sharing import services
from greenproof.measure.workbench import Workbench, open_workbench
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import Observation, Outcome
from greenproof.model.progress import Progress
from greenproof.model.request import RunRequest
from greenproof.model.serialising import Internal
from greenproof.model.test_id import TestId
from greenproof.model.text import duration, listing
from greenproof.repo.snapshot import Snapshot
from greenproof.toolchains import features as known
from greenproof.toolchains.base import Toolchain, Traits
from greenproof.toolchains.known import TOOLCHAINS, is_code, is_test_module, toolchain_of
from greenproof.toolchains.results import lost_results, obstacle, traits_of

_SECONDS = 60
_WAYS = {
    known.JUNIT: "Have the check write JUnit XML, and name that file in `check.junit`.",
    known.PARALLEL: "It is varied only where the runner is set to run tests in parallel.",
    "--coverage-file": "Have the check write a coverage report, and name it with --coverage-file.",
    "--mutate-cmd": "Give --mutate-cmd a command that plants a bug.",
}


@dataclass(frozen=True)
class Offer:
    """A feature, and whether this project gets it."""

    name: str
    available: bool
    # How much of it there is, or else the way to get it.
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class FirstRun:
    # None: it was stopped.
    exit_code: int | None
    seconds: float
    # None: the check gives no results for each test.
    tests: int | None
    skipped: int | None
    failed: list[str]
    services: list[str]
    features: list[Offer]
    runner: Internal[str]
    # Where no failing test tells what went wrong.
    output: Internal[str]
    # What the user should know of its end.
    trouble: Internal[str]


def run_once(request: RunRequest, progress: Progress, timeout: float | None) -> FirstRun:
    """Raises if the check cannot run."""
    limit = timeout or _SECONDS
    with open_workbench(request, progress, keep_blobs=False) as bench:
        engine = bench.engine
        progress.activity(f"Running the check once, for at most {duration(limit)}")
        trial = Trial(
            conditions=bench.draw(), watch=True, trace=not strace_problem(), timeout=limit
        )
        run = engine.run_one(trial, bench.reference_mode)
        if run.exit_code is not None and (blocked := obstacle(run)):
            raise GreenproofError(
                Reason.EXECUTION_FAILURE, blocked.cause, blocked.fix, output=run.output_tail
            )
        # A runner may report only at its end, and nothing at all if its build fails.
        is_telling = run.tests or run.green or (run.exit_code and not _is_readable(bench.snapshot))
        offers = list(_offers(run, bench)) if is_telling else []
    # A file or a package has an outcome of its own when it cannot be loaded.
    outcomes = [how for test, how in run.tests.items() if TestId(test).is_single]
    return FirstRun(
        exit_code=run.exit_code,
        seconds=round(run.seconds, 2),
        tests=len(outcomes) or None,
        skipped=outcomes.count(Outcome.SKIPPED) if outcomes else None,
        failed=[test for test, how in run.tests.items() if how in (Outcome.FAILED, Outcome.ERROR)],
        services=list(dict.fromkeys(services(run.shared))),
        features=offers,
        runner=traits_of(run.results).title,
        output="" if run.green or Outcome.FAILED in outcomes else run.output_tail,
        trouble=_trouble(run),
    )


def _trouble(run: Observation) -> str:
    if run.exit_code is None:
        return (
            "The check was stopped before its end. If it waits for input or for changes, switch "
            "that off. If it is only slow, `init --force` takes a longer --timeout."
        )
    if not run.green:
        return (
            "The check is red, so no change can pass the gate. Mend it, or record its failing "
            "tests with `greenproof doctor --write-baseline`."
        )
    if not run.clean:
        return "The check exits 0 although a test went wrong. `greenproof doctor` looks into that."
    if run.tests and set(run.tests.values()) == {Outcome.SKIPPED}:
        return "Every test was skipped, so the check's green says nothing."
    return ""


def _main_toolchain(snapshot: Snapshot) -> Toolchain:
    folder = "".join(f"{part}/" for part in snapshot.workdir.relative_to(snapshot.root).parts)
    paths = (path.removeprefix(folder) for path in snapshot.files if path.startswith(folder))
    counts = Counter(toolchain_of(path) for path in paths if is_code(path) or is_test_module(path))
    return max(reversed(TOOLCHAINS), key=counts.__getitem__)


def _is_readable(snapshot: Snapshot) -> bool:
    return bool(known.runners_of(_main_toolchain(snapshot)))


def _offers(run: Observation, bench: Workbench) -> Iterator[Offer]:
    snapshot, suite = bench.snapshot, run.results.suite
    runner = traits_of(run.results) if run.tests else None
    owners = (
        one for one in TOOLCHAINS if runner and runner.title and runner in known.all_traits(one)
    )
    toolchain = next(owners, None) or _main_toolchain(snapshot)
    for name, extent, needs in known.features(toolchain, runner):
        if name == known.COVERAGE and runner and _lacks_coverage(runner, snapshot.workdir):
            yield Offer(name, False, f"For that, {runner.to_get_coverage}.")
        elif name == known.SHIFTED_CLOCK:
            problem = choose_shim(bench, bench.reference_mode, suite.python if suite else None)
            yield Offer(name, not problem and bool(extent or needs), problem or "")
        elif extent:
            yield Offer(name, True, extent.removeprefix("yes"))
        else:
            yield Offer(name, False, _way_to(name, needs, toolchain, run))
    problem = sandbox_problem()
    yield Offer("Sandbox", not problem, f"There is none: {problem}." if problem else "")


def _lacks_coverage(runner: Traits, workdir: Path) -> bool:
    folders = (workdir, *workdir.parents)
    return bool(runner.covers_with) and not any(any(f.glob(runner.covers_with)) for f in folders)


def _way_to(name: str, needs: str, toolchain: Toolchain, run: Observation) -> str:
    able = known.where_to_get(name)
    own = " or ".join(runner.title for runner in known.runners_of(toolchain) if runner in able)
    if not own:
        return _WAYS.get(needs) or f"Only under {listing([one.title for one in able], len(able))}."
    if run.results.source == "junit":
        return f"Let the check run {own}, and drop `check.junit`."
    return lost_results(run) or f"Let the check run {own}, and no other test runner."
