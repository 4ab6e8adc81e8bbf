"""The four cells' engines: each tree on each runner."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from greenproof.engine.runner import LocalRunner, Runner
from greenproof.engine.scheduler import Engine, Result
from greenproof.engine.second_runner import WAYS_OUT, CopyRunner, SandboxRunner
from greenproof.engine.trial import SANDBOX, Mode, Trial, Witness
from greenproof.flakes.revert.property import Property
from greenproof.judge.context import Context
from greenproof.measure.change import Patch
from greenproof.measure.sharing import safe_jobs, shared_things
from greenproof.measure.workbench import Workbench
from greenproof.model.decision import PATCH, REVERT
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import Observation, fatal_signal
from greenproof.repo.bases import NoRevert
from greenproof.repo.stored import locked, state_folder
from greenproof.toolchains.results import obstacle

_TRIES = 3


@dataclass(frozen=True)
class CellEngine:
    tree: str
    engine: Engine
    mode: Mode

    @property
    def runner(self) -> str:
        return self.engine.runner.name

    def run(self, trials: Iterable[Trial], jobs: int) -> Iterator[Result]:
        runner = self.engine.runner
        jobs = min(jobs, runner.cpus()) if runner.is_remote else jobs
        return self.engine.run(trials, replace(self.mode, jobs=jobs))


class CellEngines:
    """Built as they are needed, and kept for all the tests that a gate asks about."""

    def __init__(self, bench: Workbench, patch: Patch, *, serial: bool = False) -> None:
        self.bench, self.patch, self.options = bench, patch, bench.request.control
        self.runner_names = [LocalRunner.name, self.options.runner_b]
        self.warnings: list[str] = []
        self._serial = serial

    @staticmethod
    def of(context: Context) -> "CellEngines":
        """One for each judgement, since runner A can be held only once."""
        serial = context.calibration.serial
        return context.once(
            CellEngines, lambda: CellEngines(context.bench, context.change.patch, serial=serial)
        )

    @cached_property
    def local(self) -> CellEngine:
        bench = self.bench
        busy = GreenproofError(
            Reason.WORKSPACE_INVALID,
            f"Runner A is in use by another revert control in {bench.request.workdir}.",
            "Wait for it to end.",
        )
        lock = state_folder(bench.request.workdir) / "runner-a.lock"
        bench.stack.enter_context(locked(lock, busy))
        return self._cell(LocalRunner(), PATCH, bench.reference_mode)

    @cached_property
    def local_revert(self) -> CellEngine:
        return self._cell(LocalRunner(), REVERT, self.bench.reference_mode)

    @cached_property
    def all(self) -> list[CellEngine]:
        runner: Runner = CopyRunner()
        survey = self.survey
        if self.options.runner_b == SandboxRunner.name:
            runner = SandboxRunner((*survey.installed, *survey.programs))
        elif self.options.runner_b != CopyRunner.name:
            runner = self.bench.open_runner(self.options.runner_b, apart=True)
        mode = SANDBOX if isinstance(runner, SandboxRunner) else Mode()
        second = [self._cell(runner, tree, mode) for tree in (PATCH, REVERT)]
        return [self.local, self.local_revert, *second]

    @cached_property
    def survey(self) -> Observation:
        """One watched run of the whole check on the patch tree."""
        bench, options = self.bench, self.options
        whole = Property(witness=Witness(seed=options.seed, input=options.input))
        cell = self.local
        bench.progress.activity("First run")
        run = cell.engine.run_one(replace(whole.trial(bench.draw()), watch=True), cell.mode)
        blocked = obstacle(run)
        if blocked and run.exit_code is not None and not fatal_signal(run.exit_code):
            raise GreenproofError(
                Reason.EXECUTION_FAILURE, blocked.cause, blocked.fix, output=run.output_tail
            )
        bench.expect(run.seconds)
        return run

    @cached_property
    def jobs(self) -> int:
        jobs, why_one = safe_jobs(
            self.bench, shared_things(self.bench, self.survey), sandboxed=False
        )
        self.warnings += filter(None, [why_one])
        return 1 if self._serial else jobs

    def try_second_runner(self) -> None:
        """Before any pilot is paid for."""
        whole = Property(witness=Witness(seed=self.options.seed, input=self.options.input))
        self.bench.progress.activity("Trying runner B")
        cell = self.all[2]
        if run := self._never_runs(cell, whole):
            blocked = obstacle(run)
            assert blocked
            raise GreenproofError(
                Reason.ISOLATION_UNSATISFIABLE,
                f"The check cannot run on runner B ({cell.runner}). {blocked.cause}",
                "Install its tools there, or with --setup."
                if cell.engine.runner.is_remote
                else WAYS_OUT,
                output=run.output_tail,
            )

    def require_on_revert_tree(self, found: Property) -> None:
        run = self._never_runs(self.local_revert, found)
        # A tree that does not build, or that crashes, is a failing parent.
        if run and not (run.ended_early and not obstacle(run)):
            name = found.witness.test or "the check"
            raise NoRevert(
                f"Without the patch, {name} does not run, so there is nothing to compare. "
                "If the patch added it, leave its file in place with --keep PATH."
            )

    def require_undenied(self, found: Property, run: Observation) -> None:
        if run.denied and not found.passed(run):
            what = f"{found.witness.test or 'the check'} without the patch"
            raise NoRevert(str(self.bench.denials.error(what, run)))

    def _never_runs(self, cell: CellEngine, found: Property) -> Observation | None:
        for _ in range(_TRIES):
            run = cell.engine.run_one(found.trial(self.bench.draw()), cell.mode)
            self.require_undenied(found, run)
            if found.passed(run) is not None:
                return None
        return run

    def _cell(self, runner: Runner, tree: str, mode: Mode) -> CellEngine:
        self.bench.progress.activity(f"Checking out the {tree} tree for {runner.name}")
        wanted = self.bench.snapshot.tree if tree == PATCH else self.patch.revert_tree
        # --setup must not install one tree's packages into a folder that the other uses too.
        engine = self.bench.engine_for(
            wanted, runner, link_dependencies=not self.patch.lockfiles, confined=tree == REVERT
        )
        return CellEngine(tree, engine, mode)
