"""The counted runs: fresh processes in fresh workspaces, under the user's own conditions."""

import shutil
import time
from collections.abc import Iterator

from greenproof.engine.trial import Mode, Trial
from greenproof.rules.bounds import MIN_RUNS
from greenproof.rules.observation import Observation
from greenproof.rules.target import DEFAULT_SECONDS
from greenproof.store.state import state_folder
from greenproof.workflows.session import Session

_LOGS_KEPT = 20


class Count:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.tally = session.report.tally
        self._target = session.request.target

    def add(self, run: Observation, mode: Mode) -> None:
        variant = self.tally.add(run, plain=mode == self._session.plainest)
        if run.log and not variant.log and len(self.tally.variants) <= _LOGS_KEPT:
            logs = state_folder(self._session.request.workdir) / "logs"
            logs.mkdir(exist_ok=True)
            variant.log = str(shutil.copyfile(run.log, logs / f"{run.fingerprint}.log"))

    def offer(self, run: Observation) -> None:
        """Count a plain run that was made for another purpose, if the plan has room for it.

        The first disagreement always has room: it would be dishonest to have seen it and not say.
        """
        news = not self.tally.flakes and run.fingerprint != self.tally.runs[0].fingerprint
        if news or len(self.tally) < self._target.planned_runs:
            self.add(run, self._session.plainest)

    def proceed(self, *, pause_at_flake: bool) -> None:
        session, mode = self._session, self._session.mode
        start, before = time.monotonic(), len(self.tally)
        for _, run in session.engine.run(self._trials(pause_at_flake), mode):
            self.add(run, mode)
            pace = (time.monotonic() - start) / (len(self.tally) - before)
            session.progress.counted(
                runs=len(self.tally),
                planned=self._target.planned_runs,
                flakes=self.tally.flakes,
                seconds_left=self.seconds_left(pace),
            )

    def seconds_left(self, pace: float) -> float:
        now = time.monotonic()
        limits = [pace * max(0, self._target.planned_runs - len(self.tally))]
        if self._session.deadline:
            limits.append(self._session.deadline - now)
        elif self._target.is_default:
            floor = pace * (MIN_RUNS - len(self.tally))
            limits.append(max(floor, self._session.started + DEFAULT_SECONDS - now))
        return max(0, min(limits))

    def _trials(self, pause_at_flake: bool) -> Iterator[Trial]:
        session, started = self._session, len(self.tally)
        while not (pause_at_flake and self.tally.flakes):
            now = time.monotonic()
            if session.deadline and now + 1.5 * session.seconds_a_run > session.deadline:
                return
            late = not session.deadline and now - session.started > DEFAULT_SECONDS
            if not self._target.wants_more(
                started=started, flakes=self.tally.flakes, out_of_time=late
            ):
                return
            started += 1
            yield session.fresh_trial()
