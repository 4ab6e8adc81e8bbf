"""The counted runs: in fresh workspaces, under the user's own conditions."""

import time
from collections.abc import Iterator
from dataclasses import replace

from greenproof.engine.trial import Mode, Trial
from greenproof.rules.bounds import MIN_RUNS
from greenproof.rules.conditions import draw_seed
from greenproof.rules.findings import Gate
from greenproof.rules.observation import Observation
from greenproof.rules.target import DEFAULT_SECONDS, Target
from greenproof.workflows.memory import Memory
from greenproof.workflows.session import Session

# A new server, with a new hash seed, costs about as much as 40 forks.
_FORKS_A_START = 1000


class Count:
    def __init__(self, session: Session, memory: Memory) -> None:
        self._session, self.memory = session, memory
        self.tally = session.report.tally
        # For each far worker, its first run that was unlike the session's first.
        self.odd_runs: dict[str, Observation] = {}

    @property
    def _target(self) -> Target:
        return self._session.request.target

    def add(self, observation: Observation, mode: Mode, start: int | None = None) -> None:
        run = self.tally.add(observation, plain=mode == self._session.plainest, start=start)
        self.memory.add(run, observation)
        if observation.worker and run.fingerprint != self.tally.runs[0].fingerprint:
            self.odd_runs.setdefault(observation.worker, observation)
        if start is None and run.fingerprint == self.tally.runs[0].fingerprint:
            self._session.quickest = min(self._session.quickest, observation.seconds)

    def offer(self, run: Observation) -> None:
        """Count a plain run that was made for another purpose, if the plan has room for it.

        The first disagreement always has room: it would be dishonest to have seen it and not say.
        """
        news = not self.tally.flakes and run.fingerprint != self.tally.runs[0].fingerprint
        if news or len(self.tally) < self._target.planned_runs:
            self.add(run, self._session.plainest)

    def strike(self, *, forks_only: bool) -> None:
        self.tally.keep(lambda run: run.start is None if forks_only else run.plain)
        self.memory.subject.strike("forks" if forks_only else "not_plain")
        self.odd_runs = {}
        report = self._session.report
        report.reused_runs = min(report.reused_runs, len(self.tally))
        report.fork_point = None

    def wants_more(self, started: int | None = None) -> bool:
        session, now = self._session, time.monotonic()
        if session.deadline and now + 1.5 * session.seconds_a_run > session.deadline:
            return False
        return self._target.wants_more(
            started=len(self.tally) if started is None else started,
            flakes=self.tally.flakes or self._has_broken(),
            out_of_time=not session.deadline and now - session.started > DEFAULT_SECONDS,
        )

    def _has_broken(self) -> bool:
        """Whether a perturbation has already decided the verdict."""
        report = self._session.report
        return bool(report.findings) and any(f.gate is Gate.DETERMINISM for f in report.errors)

    def proceed(self, mode: Mode, *, pause_at_flake: bool, up_to: int | None = None) -> None:
        """Make runs while the target wants them, or `up_to` so many more."""
        session = self._session
        start, before = time.monotonic(), len(self.tally)

        def wanted() -> Iterator[Trial]:
            for made, trial in enumerate(self.trials(mode)):
                paused = made == up_to or (pause_at_flake and self.tally.flakes)
                if paused or not self.wants_more(before + made):
                    return
                yield trial

        for trial, run in session.engine.run(wanted(), mode):
            self.add(run, mode, trial.start)
            pace = (time.monotonic() - start) / (len(self.tally) - before)
            session.progress.counted(
                runs=len(self.tally),
                planned=self._target.planned_runs,
                flakes=self.tally.flakes,
                # The pace of the process starts says nothing about the forks that follow.
                seconds_left=None if up_to and session.request.warm else self.seconds_left(pace),
            )

    def trials(self, mode: Mode) -> Iterator[Trial]:
        """Trials without end. Forks come in blocks that share a start and its hash seed."""
        session = self._session
        while not mode.fork:
            yield session.fresh_trial()
        while True:
            conditions, start = session.draw(), session.chance.getrandbits(62)
            for _ in range(_FORKS_A_START * mode.jobs):
                seed = draw_seed(session.chance)
                yield Trial(conditions=replace(conditions, seed=seed), start=start)

    def seconds_left(self, pace: float) -> float:
        now = time.monotonic()
        limits = [pace * max(0, self._target.planned_runs - len(self.tally))]
        if self._session.deadline:
            limits.append(self._session.deadline - now)
        elif self._target.is_default:
            floor = pace * (MIN_RUNS - len(self.tally))
            limits.append(max(floor, self._session.started + DEFAULT_SECONDS - now))
        return max(0, min(limits))
