"""Running experiments on the present tree as forks of one pytest, which is started once."""

from collections.abc import Callable
from dataclasses import replace

from greenproof.engine.forks import ForkRefused
from greenproof.engine.trial import Mode, Trial
from greenproof.measure.context import RunContext
from greenproof.measure.warming import Warming
from greenproof.model.observation import Observation, Outcome


class StartedRunner:
    """It has imported the check's packages and none of the project, so any file may be altered.

    Where forks do not suit the check or the trial, it starts a fresh process.
    """

    def __init__(self, context: RunContext) -> None:
        self._context, suite = context, context.first.results.suite
        self._warming = Warming(context, None, preload=suite.packages if suite else ())
        self._hash_seed: int | None = None
        self._passed_in_forks: set[str] = set()

    @classmethod
    def of(cls, context: RunContext) -> "StartedRunner":
        return context.once(cls, lambda: cls(context))

    def begin(self, trial: Trial) -> Callable[[], Observation]:
        """A fresh process may go beside others. Forks take turns, and so share their server."""
        if self._warming.fork():
            return lambda: self.run(trial)
        return self._context.begin(self._context.engine, trial)

    def run(self, trial: Trial) -> Observation:
        """A trial that pins another hash seed costs a new start."""
        # A package may have bound `os.stat` by now, and would still find a withheld file.
        can_fork = not (trial.command or trial.sensors.withheld)
        self._hash_seed = trial.conditions.hash_seed or self._hash_seed
        pinned = replace(trial, conditions=replace(trial.conditions, hash_seed=self._hash_seed))
        while can_fork and (fork := self._warming.fork()):
            try:
                return self._in_a_fork(pinned, replace(self._context.mode, fork=fork))
            except ForkRefused as refusal:
                self._warming.step_down(refusal)
        return self._context.run(trial)

    def _in_a_fork(self, trial: Trial, mode: Mode) -> Observation:
        """A test that fails only for being forked would show nothing of the alteration."""
        first = self._context.first.tests
        due = {
            test for test in trial.conditions.order or first if first.get(test) is Outcome.PASSED
        }
        run = self._noting_passes(trial, mode)
        if not due <= self._passed_in_forks:
            unaltered = Trial(conditions=trial.conditions, confined=True, timeout=trial.timeout)
            self._noting_passes(unaltered, mode)
        if not due <= self._passed_in_forks:
            raise ForkRefused("a test fails in forks", final=True)
        return run

    def _noting_passes(self, trial: Trial, mode: Mode) -> Observation:
        run = self._context.engine.run_one(trial, mode)
        self._passed_in_forks.update(t for t, how in run.tests.items() if how is Outcome.PASSED)
        return run
