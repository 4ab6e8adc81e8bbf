"""The counted runs of one judgement, each stored as it comes."""

import math
from typing import NamedTuple

from greenproof.measure.evidence_cache import EvidenceCache
from greenproof.rules.findings import Finding
from greenproof.rules.halts import GreenproofError, Reason
from greenproof.rules.observation import Observation
from greenproof.rules.obstacles import replay
from greenproof.rules.tally import Tally
from greenproof.rules.target import Target


class Doubt(NamedTuple):
    """Forks that failed as no fresh run has: a rare flake, or our own doing."""

    hits: int
    forks: int


class Counter:
    def __init__(self, cache: EvidenceCache, tally: Tally, target: Target) -> None:
        self.cache, self.tally, self.target = cache, tally, target
        self.quickest = math.inf
        self.fork_point: str | None = None
        self.doubt: Doubt | None = None
        # What came to light while counting: workers that differ, and fork points that did not do.
        self.findings: list[Finding] = []
        self.warnings: list[str] = []
        # For each remote worker, its first run that was unlike the very first.
        self.odd_runs: dict[str, Observation] = {}

    def add(self, observation: Observation, *, plain: bool, start: int | None = None) -> None:
        if blocked := replay(observation):
            raise GreenproofError(Reason.EXECUTION_FAILURE, blocked.cause, blocked.fix)
        run = self.tally.add(observation, plain=plain, start=start)
        self.cache.add(run, observation)
        is_like_the_first = run.fingerprint == self.tally.runs[0].fingerprint
        if observation.worker and not is_like_the_first:
            self.odd_runs.setdefault(observation.worker, observation)
        if start is None and is_like_the_first:
            self.quickest = min(self.quickest, observation.seconds)

    def offer(self, run: Observation) -> None:
        """Count a plain run that was made for another purpose, if the plan has room for it.

        The first disagreement always has room: it would be dishonest to have seen it and not say.
        """
        news = not self.tally.flakes and run.fingerprint != self.tally.runs[0].fingerprint
        if news or len(self.tally) < self.target.planned_runs:
            self.add(run, plain=True)

    def strike(self, *, forks_only: bool) -> None:
        self.tally.keep(lambda run: run.start is None if forks_only else run.plain)
        self.cache.subject.strike("forks" if forks_only else "not_plain")
        self.cache.reused_runs = min(self.cache.reused_runs, len(self.tally))
        self.odd_runs, self.fork_point = {}, None

    def start_again(self, first: Observation) -> None:
        """Before anything is stored."""
        self.tally.keep(lambda _: False)
        self.cache.forget_unsaved()
        self.add(first, plain=True)
