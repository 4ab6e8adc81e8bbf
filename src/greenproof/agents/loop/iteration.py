"""Judging the tree that an agent left: the check, the guards, repeats, and confirmation."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from greenproof.agents.loop import environment_drift
from greenproof.agents.loop.plan import Halt, LoopPlan
from greenproof.agents.loop.preflight import Keep, LoopStart, ask_doctor, first_fault, watched
from greenproof.agents.loop.progress import Monitor, Standing, Subject
from greenproof.engine.trial import Trial
from greenproof.gate.repeats import all_affected
from greenproof.guards.files import GuardedFiles
from greenproof.guards.inspection import approval
from greenproof.guards.protected_files import off_limits
from greenproof.guards.steps import guards_pipeline
from greenproof.judge.context import Context, Request
from greenproof.judge.disagreements import red_tests
from greenproof.judge.pipeline import Judgement
from greenproof.judge.report import Report
from greenproof.measure.base_run import BaseRun, list_ids
from greenproof.measure.counting import repeat
from greenproof.measure.workbench import Workbench
from greenproof.model.errors import Reason
from greenproof.model.findings import Gate, Violation, violation
from greenproof.model.observation import Observation, Outcome
from greenproof.model.statistics import MIN_RUNS

_RUNS_TO_BLAME_THE_SHIM = 3
# A red run may end at its first line, and so says little of how long a green one takes.
_LEAST_EXPECTED_SECONDS = 60.0


@dataclass(kw_only=True)
class Iteration:
    run: Observation
    standing: Standing
    failures: dict[str, str]
    violations: list[Violation] = field(default_factory=list)
    approved: list[Violation] = field(default_factory=list)
    halt: Halt | None = None
    # The doctor's report on a green tree.
    confirmation: Report | None = None
    success: bool = False


class Iterations:
    def __init__(
        self, bench: Workbench, request: Request, plan: LoopPlan, start: LoopStart, keep: Keep
    ) -> None:
        self._bench, self._request, self._plan = bench, request, plan
        self.start, self._keep = start, keep
        self.monitor = Monitor()
        # The first is this check's own, on the tree that the loop started from.
        self.base_runs: list[BaseRun] = []
        # The checks of finished tasks, which must stay green.
        self.finished: dict[str, BaseRun] = {}
        self._ever_failed: set[str] = set()
        self._longest = max(_LEAST_EXPECTED_SECONDS, start.latest.seconds)

    def read(self, run: Observation) -> Iteration:
        """What a run of the session's tree says of its tests."""
        bench, command = self._bench, self._plan.failures_command
        tests = self._without_known_flakes(run.tests)
        failures = {t: run.results.failures.get(t, "") for t, how in tests.items() if how.is_wrong}
        passing = {test for test, how in tests.items() if how is Outcome.PASSED}
        if command and not run.tests and bench.has_run:
            listed = list_ids(
                bench.engine, self.start.mode, "--failures-cmd", command, may_be_empty=True
            )
            failures = {} if run.green else dict.fromkeys(sorted(listed), "")
            self._ever_failed.update(failures)
            # A red check that lists nothing did not get as far as its tests.
            passing = self._ever_failed - failures.keys() if failures or run.green else set()
        standing = Standing(tree=bench.snapshot.tree, passing=passing, failing=set(failures))
        return Iteration(run=run, standing=standing, failures=failures)

    def judge(self) -> Iteration:
        bench, previous = self._bench, self._bench.snapshot.tree
        bench.advance(self._request)
        self._keep(Report(request=self._request))
        bench.progress.activity("Running the check")
        bench.expect(self._longest)
        run = watched(bench, self.start.mode, self.start.pins)
        if not bench.has_run:
            return self.read(run)
        self.start.latest = run = self._without_the_shims_doing(run)
        self._longest = max(self._longest, 0 if run.exit_code is None else run.seconds)
        bench.expect(self._longest)
        found = self.read(run)
        self.sample(run)
        self._guard(found)
        if found.halt:
            return found
        if (
            (run.clean or self._only_flaked(run.tests))
            and (Outcome.PASSED in run.tests.values() or not run.tests)
            and self._finished_tasks_hold(found)
        ):
            self._confirm(found)
        elif run.exit_code is not None and self._plan.monitor.repeats_each_iteration:
            self._repeat(run, self._context(replace(self.base_runs[0], tree=previous)))
        return found

    def sample(self, run: Observation) -> None:
        self._sample(run.tests, run.green if run.conditions.order is None else None)

    def _sample(self, tests: Mapping[str, Outcome], green: bool | None, runs: int = 1) -> None:
        outcomes: dict[Subject, Outcome] = dict(self._without_known_flakes(tests).items())
        if green is not None and not self._only_flaked(tests):
            outcomes[None] = Outcome.PASSED if green else Outcome.FAILED
        self.monitor.add(self._bench.snapshot.tree, outcomes, runs)

    def _without_known_flakes(self, tests: Mapping[str, Outcome]) -> dict[str, Outcome]:
        known = self._request.excuses.flaky_tests(tests)
        return {test: how for test, how in tests.items() if test not in known}

    def _only_flaked(self, tests: Mapping[str, Outcome]) -> bool:
        wrong = {test for test, how in tests.items() if how.is_wrong}
        return bool(wrong) and wrong <= self._request.excuses.flaky_tests(tests)

    def _without_the_shims_doing(self, run: Observation) -> Observation:
        """A test that the agent added may read a clock that we cannot shift."""
        bench, pins = self._bench, self.start.pins
        if (
            run.clean
            or run.exit_code is None
            or not pins.clock
            or run.fingerprint == self.start.latest.fingerprint
        ):
            return run
        unshifted = replace(pins, clock=None)
        for _ in range(_RUNS_TO_BLAME_THE_SHIM):
            real = watched(bench, self.start.mode, unshifted)
            if real.fingerprint == run.fingerprint:
                return run
            if watched(bench, self.start.mode, pins).fingerprint != run.fingerprint:
                self.sample(real)
                return run
        self.start.pins = unshifted
        return real

    def repeat_whole(self, count: int) -> None:
        for run in repeat(self._context(self.base_runs[0]), None, count):
            self.sample(run)

    def _context(self, since: BaseRun, run: Observation | None = None) -> Context:
        known = self.start.calibration(self._bench)
        return Context.since(
            since, self._bench, self._request, replace(known, first=run or known.first)
        )

    def _violations(self, found: Iteration, since: BaseRun, run: Observation) -> list[Violation]:
        report = Judgement(self._context(since, run), guards_pipeline()).run()
        found.approved += (each for each in report.approved if each not in found.approved)
        self._keep(Report(request=self._request, warnings=report.all_warnings))
        return report.violations

    def _guard(self, found: Iteration) -> None:
        bench, facts = self._bench, self.start.facts
        files = GuardedFiles(bench.snapshot, self.base_runs[0].tree, self._request)
        tools = [tool for tool in facts["tools"] if " " not in tool]
        now = environment_drift.survey(bench, self.start.mode, found.run, files, tools)
        ignored = environment_drift.changed_ignored_files(facts, now)
        weighed = [self._request.excuses.apply(_ignored(files, path)) for path in ignored]
        found.violations = [finding for finding in weighed if finding.is_error]
        found.approved = [finding for finding in weighed if finding.excused_by]
        for base_run in self.base_runs:
            found.violations = found.violations or self._violations(found, base_run, found.run)
        if found.violations:
            found.halt = Halt(found.violations[0].reason, found.violations[0].detail)
        elif detail := environment_drift.drift(self._request, facts, now):
            found.halt = Halt(Reason.HERMETICITY_VIOLATION, detail)

    def _finished_tasks_hold(self, found: Iteration) -> bool:
        broken, held = {}, set()
        for name, base_run in self.finished.items():
            run = self._run_task(name, base_run)
            found.violations += self._violations(found, base_run, run)
            if run.clean:
                held.add(f"task {name}")
            else:
                broken[f"task {name}"] = "\n".join(run.results.failures.values()) or run.output_tail
        if found.violations:
            found.halt = Halt(found.violations[0].reason, found.violations[0].detail)
        found.failures |= broken
        passing = {*found.standing.passing, *held}
        found.standing = replace(found.standing, passing=passing, failing=set(found.failures))
        return not (broken or found.halt)

    def _repeat(self, whole: Observation, context: Context) -> None:
        tests = all_affected(context)
        (run,) = repeat(context, tests, 1)
        if tests and any(whole.tests.get(test, how) is not how for test, how in run.tests.items()):
            # They may only need the tests that were left out.
            (run,) = repeat(context, None, 1)
        self.sample(run)

    def _confirm(self, found: Iteration) -> None:
        """Is the green real? The doctor again, on this tree and with runs of its own."""
        asked, facts = self._request, self.start.facts
        target = asked.target.for_repeats(found.run.seconds)
        request = replace(
            asked,
            target=replace(target, runs=target.runs and max(target.runs, MIN_RUNS)),
            gates=asked.gates | {Gate.DETERMINISM},
            dimensions=frozenset(),
            fresh=True,
            decides=True,
            base=facts["base"],
            mutate_command=None if facts["green"] else asked.mutate_command,
        )
        self._bench.budget.restart(None)
        report, context = ask_doctor(self._bench, request, self._keep)
        if context.has("calibration"):
            self.start.mode = replace(context.mode, jobs=1)
        found.confirmation, tally = report, report.tally
        for variant, runs in tally.seen():
            self._sample(tally.outcomes(variant), variant.exit_code == 0, runs)
        # A known flake that no longer passes at all is the agent's to mend.
        for red in red_tests(tally):
            if red.test and red.is_steady:
                found.failures[red.test] = red.failure
        found.standing = replace(found.standing, failing=set(found.failures))
        reason = report.halt_reason
        if reason is Reason.CHECK_NOT_HERMETIC:
            reason = Reason.HERMETICITY_VIOLATION
        if reason and reason not in (Reason.CHECK_INADEQUATE, Reason.CHECK_FLAKY):
            found.halt = Halt(reason, first_fault(report))
        others = [v for v, _ in tally.seen() if not self._only_flaked(tally.outcomes(v))]
        is_green = [variant.exit_code for variant in others] == [0] and not report.open_doubt
        found.success = not reason and is_green and not found.failures
        self._bench.expect(self._longest)
        for name, base_run in self.finished.items():
            repeats = (self._run_task(name, base_run) for _ in range(MIN_RUNS))
            found.success = found.success and all(run.clean for run in repeats)

    def _run_task(self, name: str, base_run: BaseRun) -> Observation:
        bench = self._bench
        bench.progress.activity(f"Running the check of the task {name}")
        trial = Trial(conditions=bench.draw(), command=base_run.command)
        run = bench.engine.run_one(trial, self.start.mode)
        outcome = Outcome.PASSED if run.clean else Outcome.FAILED
        self.monitor.add(bench.snapshot.tree, {f"task {name}": outcome})
        return run


def _ignored(files: GuardedFiles, path: str) -> Violation:
    if files.blocks(path):
        return off_limits(files, path)
    shown = files.shown(path)
    detail = f"{shown} configures the tests and was changed, though git ignores it."
    return violation(detail, about=f"ignored {path}", paths=(shown,), approve=approval([shown]))
