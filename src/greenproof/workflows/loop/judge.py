"""Judging the tree that an agent left: the check, the guards, repeats, and confirmation."""

from dataclasses import dataclass, field, replace

from greenproof.engine.trial import Trial
from greenproof.rules.bounds import MIN_RUNS
from greenproof.rules.halts import Reason
from greenproof.rules.history import Standing
from greenproof.rules.integrity import Breach
from greenproof.rules.monitor import Monitor, Subject
from greenproof.rules.observation import Observation, Outcome
from greenproof.rules.report import Report
from greenproof.rules.request import Request
from greenproof.workflows.affected import affected_tests, repeat
from greenproof.workflows.guards.change import GuardedChange
from greenproof.workflows.guards.guard import Guard, Promise, blocked_paths
from greenproof.workflows.guards.listing import list_ids
from greenproof.workflows.loop import surroundings
from greenproof.workflows.loop.confirmation import confirm
from greenproof.workflows.loop.options import Halt, LoopOptions
from greenproof.workflows.loop.pins import watched
from greenproof.workflows.loop.preflight import Footing, first_fault
from greenproof.workflows.session import Session

_RUNS_TO_BLAME_THE_SHIM = 3
# A red run may end at its first line, and so says little of how long a green one takes.
_LEAST_EXPECTED_SECONDS = 60.0


@dataclass(kw_only=True)
class Judgement:
    run: Observation
    standing: Standing
    failures: dict[str, str]
    breaches: list[Breach] = field(default_factory=list)
    halt: Halt | None = None
    # The doctor's report on a green tree.
    confirmation: Report | None = None
    success: bool = False


class Judge:
    def __init__(
        self, session: Session, request: Request, options: LoopOptions, footing: Footing
    ) -> None:
        self._session, self._request, self._options = session, request, options
        self.footing = footing
        self.monitor = Monitor()
        # The first is this check's own, on the tree that the loop started from.
        self.promises: list[Promise] = []
        # The checks of finished tasks, which must stay green.
        self.finished: dict[str, Promise] = {}
        self._ever_failed: set[str] = set()
        self._longest = max(_LEAST_EXPECTED_SECONDS, footing.latest.seconds)

    def read(self, run: Observation) -> Judgement:
        """What a run of the session's tree says of its tests."""
        session, command = self._session, self._options.failures_command
        failures = {
            t: run.results.failures.get(t, "") for t, how in run.tests.items() if how.is_wrong
        }
        passing = {test for test, how in run.tests.items() if how is Outcome.PASSED}
        if command and not run.tests and session.has_run:
            listed = list_ids(
                session.engine, session.mode, "--failures-cmd", command, may_be_empty=True
            )
            failures = {} if run.green else dict.fromkeys(sorted(listed), "")
            self._ever_failed.update(failures)
            # A red check that lists nothing did not get as far as its tests.
            passing = self._ever_failed - failures.keys() if failures or run.green else set()
        standing = Standing(tree=session.snapshot.tree, passing=passing, failing=set(failures))
        return Judgement(run=run, standing=standing, failures=failures)

    def judge(self) -> Judgement:
        session, previous = self._session, self._session.snapshot.tree
        session.advance(Report(request=self._request))
        session.progress.activity("Running the check")
        session.expect(self._longest)
        run = watched(session, self.footing.pins)
        if not session.has_run:
            return self.read(run)
        session.first = self.footing.latest = run = self._without_the_shims_doing(run)
        self._longest = max(self._longest, 0 if run.exit_code is None else run.seconds)
        session.expect(self._longest)
        found = self.read(run)
        self.sample(run)
        self._guard(found)
        if found.halt:
            return found
        if (
            run.clean
            and (found.standing.passing or not run.tests)
            and self._finished_tasks_hold(found)
        ):
            self._confirm(found)
        elif run.exit_code is not None and self._options.monitor.repeats_each_iteration:
            self._repeat(run, affected_tests(session, previous))
        return found

    def sample(self, run: Observation) -> None:
        outcomes: dict[Subject, Outcome] = dict(run.tests.items())
        if run.conditions.order is None:
            outcomes[None] = Outcome.PASSED if run.green else Outcome.FAILED
        self.monitor.add(self._session.snapshot.tree, outcomes)

    def _without_the_shims_doing(self, run: Observation) -> Observation:
        """A test that the agent added may read a clock that we cannot shift."""
        session, pins = self._session, self.footing.pins
        if (
            run.clean
            or run.exit_code is None
            or not pins.clock
            or run.fingerprint == self.footing.latest.fingerprint
        ):
            return run
        unshifted = replace(pins, clock=None)
        for _ in range(_RUNS_TO_BLAME_THE_SHIM):
            real = watched(session, unshifted)
            if real.fingerprint == run.fingerprint:
                return run
            if watched(session, pins).fingerprint != run.fingerprint:
                self.sample(real)
                return run
        self.footing.pins = unshifted
        return real

    def _guard(self, found: Judgement) -> None:
        session, guards, facts = self._session, self._options.guards, self.footing.facts
        change = GuardedChange(session.snapshot, self.promises[0].tree, guards)
        now = surroundings.survey(
            session, found.run, change, [t for t in facts["tools"] if " " not in t]
        )
        ignored = surroundings.changed_ignored_files(facts, now)
        found.breaches = blocked_paths(change, ignored) or [
            Breach(
                paths=(path,),
                detail=f"{path} steers the tests, and was changed out of git's sight.",
            )
            for path in ignored
            if not change.allows(path)
        ]
        for promise in self.promises:
            found.breaches = found.breaches or Guard(session, promise, guards).breaches(found.run)
        if found.breaches:
            found.halt = Halt(found.breaches[0].reason, found.breaches[0].detail)
        elif detail := surroundings.violation(session, facts, now):
            found.halt = Halt(Reason.HERMETICITY_VIOLATION, detail)

    def _finished_tasks_hold(self, found: Judgement) -> bool:
        session, broken, held = self._session, {}, set()
        for name, promise in self.finished.items():
            run = self._run_task(name, promise)
            found.breaches += Guard(session, promise, self._options.guards).breaches(run)
            if run.clean:
                held.add(f"task {name}")
            else:
                broken[f"task {name}"] = "\n".join(run.results.failures.values()) or run.output_tail
        if found.breaches:
            found.halt = Halt(found.breaches[0].reason, found.breaches[0].detail)
        found.failures |= broken
        passing = {*found.standing.passing, *held}
        found.standing = replace(found.standing, passing=passing, failing=set(found.failures))
        return not (broken or found.halt)

    def _repeat(self, whole: Observation, tests: tuple[str, ...] | None) -> None:
        (run,) = repeat(self._session, tests, 1)
        if tests and any(whole.tests.get(test, how) is not how for test, how in run.tests.items()):
            # They may only need the tests that were left out.
            (run,) = repeat(self._session, None, 1)
        self.sample(run)

    def _confirm(self, found: Judgement) -> None:
        report = confirm(self._session, self._request, self.footing.facts, found.run.seconds)
        found.confirmation, tally = report, report.tally
        for variant, runs in tally.seen():
            exit_ = Outcome.PASSED if variant.exit_code == 0 else Outcome.FAILED
            outcomes: dict[Subject, Outcome] = {None: exit_}
            outcomes.update(tally.outcomes(variant).items())
            self.monitor.add(found.standing.tree, outcomes, runs)
        reason = report.halt_reason
        if reason is Reason.CHECK_NOT_HERMETIC:
            reason = Reason.HERMETICITY_VIOLATION
        if reason and reason not in (Reason.CHECK_INADEQUATE, Reason.CHECK_FLAKY):
            found.halt = Halt(reason, first_fault(report))
        found.success = not reason and report.stable and tally.passes == len(tally)
        self._session.expect(self._longest)
        for name, promise in self.finished.items():
            repeats = (self._run_task(name, promise) for _ in range(MIN_RUNS))
            found.success = found.success and all(run.clean for run in repeats)

    def _run_task(self, name: str, promise: Promise) -> Observation:
        session = self._session
        session.progress.activity(f"Running the check of the task {name}")
        trial = Trial(conditions=session.draw(), command=promise.command)
        run = session.engine.run_one(trial, session.mode)
        outcome = Outcome.PASSED if run.clean else Outcome.FAILED
        self.monitor.add(session.snapshot.tree, {f"task {name}": outcome})
        return run
