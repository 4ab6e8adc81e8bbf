"""The revert control: close the bundle, fill the four cells, decide."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

from greenproof.engine.reaper import orphans
from greenproof.engine.scheduler import OutOfTime
from greenproof.engine.second_runner import SandboxRunner
from greenproof.engine.trial import Trial
from greenproof.flakes.revert.case import Case
from greenproof.flakes.revert.engines import CellEngines
from greenproof.flakes.revert.property import Property
from greenproof.flakes.revert.search import Search
from greenproof.measure.change import Patch, capture_patch
from greenproof.measure.workbench import Workbench
from greenproof.model.decision import MIN_K, PATCH, BundledRun, Decision, FixtureReading, Subject
from greenproof.model.errors import GreenproofError, Interrupted, UsageError
from greenproof.model.observation import Observation
from greenproof.model.request import Fixtures
from greenproof.model.secrets import masked
from greenproof.model.text import duration, listing, plural
from greenproof.repo.bases import NoRevert, control_base

# Cells take turns, so that a machine's bad minute falls on all of them.
_RUNS_A_TURN = 4
_BUILT = re.compile(r"(^|/)(_?build|dist|target|out|bin|lib)$|\.(so|dylib|jar|o)$")
_LOG_BYTES = 64 << 10
_SWAP_FILE = re.compile(r"(^|/)(\.[^/]+\.sw[l-p]|\.#[^/]+|#[^/]+#|[^/]+\.kate-swp)$")


def revert_control(bench: Workbench, case: Case, test: str | None) -> None:
    with recorded(bench, case):
        base = control_base(bench.snapshot, bench.request.base)
        engines = CellEngines(bench, capture_patch(bench, base, bench.request.control.keep))
        engines.warnings = case.warnings
        prepare(engines, case)
        measure(engines, case, Search(engines).find(test))


@contextmanager
def recorded(bench: Workbench, case: Case) -> Iterator[None]:
    """Whatever ends the work early, the record says so."""
    snapshot = bench.snapshot
    command = bench.request.check.command
    case.subject = Subject(check=masked(command), tree=snapshot.tree, commit=snapshot.commit)
    try:
        yield
    except NoRevert as refusal:
        case.leave_incomplete(str(refusal))
    except OutOfTime:
        case.leave_incomplete("The time ran out. Allow a longer --time-budget.")
    except (GreenproofError, Interrupted) as error:
        if case.record:
            case.leave_incomplete(
                str(error) if isinstance(error, GreenproofError) else "Interrupted."
            )
        raise


def prepare(engines: CellEngines, case: Case) -> None:
    bench, patch = engines.bench, engines.patch
    case.add(patch_id=patch.id, revert_id=patch.revert_id, runners=engines.runner_names)
    if engines.options.k and engines.options.k < MIN_K:
        case.add(k=engines.options.k)
        raise NoRevert(f"A cell needs at least {MIN_K} runs. Raise --k, or leave it out.")
    require_meaningful_revert(bench, patch)
    require_clean_runner(bench)
    if engines.options.runner_b == SandboxRunner.name:
        SandboxRunner.require()
    fixtures, template = engines.options.fixtures, engines.local.engine.template
    if fixtures.folder != Fixtures.folder and not template.locate(fixtures.folder).is_dir():
        raise UsageError(f"--fixtures {fixtures.folder} is not a folder.", "Check the path.")
    case.leave_incomplete()
    readings = _read_fixtures(engines, "before")
    digests = {read.runner_id: read.digest for read in readings if read.tree == PATCH}
    case.add(fixture_digest=readings[0].digest, fixture_digests=digests, fixture_readings=readings)
    engines.try_second_runner()


def measure(engines: CellEngines, case: Case, found: Property) -> None:
    bench, witness = engines.bench, found.witness
    assert case.subject
    case.add(witness_id=found.id(bench.request.check.command))
    before = len(found.order) - 1 if found.order else 0
    facts = {"test": witness.test, "seed": witness.seed, "tests_before": before}
    if witness.input is not None:
        case.attach("input", witness.input)
        facts["input_sha256"] = sha256(witness.input).hexdigest()
    case.subject = case.subject.model_copy(update=facts)
    engines.require_on_revert_tree(found)

    jobs = 1 if found.only_in_a_crowd else engines.jobs
    k = engines.options.k or (MIN_K if case.bundle.drift() else _pilot(engines, found, jobs))
    pilot = {"pilot_runs": found.pilot.runs, "pilot_failures": found.pilot.fails}
    case.subject = case.subject.model_copy(update=pilot)
    case.add(k=k)
    case.leave_incomplete()
    estimate = duration(4 * k * engines.survey.seconds / jobs)
    bench.progress.note(f"k is {k}: {plural(4 * k, 'run')}, in about {estimate}.")

    _fill(engines, case, found, k, jobs)
    case.add(fixture_readings=[*case.bundle.fixture_readings, *_read_fixtures(engines, "after")])
    decision = case.decide(engines.options.expires).decision
    built = list(filter(_BUILT.search, bench.snapshot.ignored))
    if decision is Decision.HARNESS_NOT_PATCH and built and not bench.request.check.setup:
        engines.warnings.append(
            f"Both trees had your ignored {listing(built)}. If the check uses that without "
            "building it, the patch was in both: build it with --setup."
        )


def _read_fixtures(engines: CellEngines, when: str) -> list[FixtureReading]:
    return [
        FixtureReading.model_validate(
            {"runner_id": cell.runner, "tree": cell.tree, "when": when}
            | {"digest": cell.engine.fixture_digest(engines.options.fixtures, cell.mode)}
        )
        for cell in engines.all
    ]


def _passed(found: Property, run: Observation, engines: CellEngines) -> bool:
    passed = found.passed(run)
    engines.require_undenied(found, run)
    if not passed and run.refused_write:
        raise NoRevert(
            "The check writes outside its workspace, which the old tree may not do. "
            "Have it write under $TMPDIR, or install bubblewrap 0.11 or newer."
        )
    if passed is None and not run.ended_early:
        name = found.witness.test or "The check"
        raise NoRevert(
            f"{name} was skipped in a run, so it neither passed nor failed. Make it run."
        )
    return bool(passed)


def _pilot(engines: CellEngines, found: Property, jobs: int) -> int:
    bench, pilot = engines.bench, found.pilot

    def trials() -> Iterator[Trial]:
        while pilot.wants_more():
            bench.progress.activity(f"Pilot: {pilot.fails} of {pilot.runs} runs failed")
            yield found.trial(bench.draw())

    for _, run in engines.local.run(trials(), jobs):
        pilot.add(_passed(found, run, engines))
    return pilot.k


def _fill(engines: CellEngines, case: Case, found: Property, k: int, jobs: int) -> None:
    bench = engines.bench
    runs: list[BundledRun] = []
    logged: set[BundledRun] = set()
    try:
        for done in range(0, k, _RUNS_A_TURN * jobs):
            for cell in bench.chance.sample(engines.all, len(engines.all)):
                count = min(_RUNS_A_TURN * jobs, k - done)
                for _, run in cell.run((found.trial(bench.draw()) for _ in range(count)), jobs):
                    passed = _passed(found, run, engines)
                    runs.append(BundledRun(runner_id=cell.runner, tree=cell.tree, passed=passed))
                    bench.progress.activity(f"Matrix: {len(runs)} of {4 * k} runs")
                    if runs[-1] not in logged and run.log:
                        logged.add(runs[-1])
                        side = "ab"[engines.runner_names.index(cell.runner)]
                        name = f"{side}-{cell.tree}-{'passed' if passed else 'failed'}.log"
                        case.attach(name, run.log.read_bytes()[-_LOG_BYTES:])
    finally:
        case.add(runs=runs)


def require_meaningful_revert(bench: Workbench, patch: Patch) -> None:
    if not patch.reverted:
        raise NoRevert(
            "There is no patch to revert. Give an earlier --base, or fewer --keep paths."
        )
    if patch.lockfiles and not bench.request.check.setup:
        raise NoRevert(
            f"The patch changes {listing(patch.lockfiles)}, so each tree needs its own packages. "
            "Install them with --setup CMD, or --keep that file."
        )
    if submodules := [path for path, how in patch.reverted.items() if how == "S"]:
        raise NoRevert(
            f"The patch changes the submodule {submodules[0]}, whose files are not all here. "
            "Check it out and fetch its history, or --keep it."
        )


def require_clean_runner(bench: Workbench) -> None:
    snapshot = bench.snapshot
    if swaps := list(filter(_SWAP_FILE.search, (*snapshot.files, *snapshot.ignored))):
        raise NoRevert(
            f"An editor has left the swap file {swaps[0]}, so an edit may be under way. "
            "Close the editor, or delete that file."
        )
    if pids := orphans(snapshot.root):
        raise NoRevert(
            "A process from an earlier run is still running. "
            f"End it with `kill {' '.join(map(str, pids))}`."
        )
