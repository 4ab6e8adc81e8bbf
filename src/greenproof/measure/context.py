"""What a step measures with. Each part is made when it is first asked for, and only once."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, cast

from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import Mode, Probes, Trial
from greenproof.measure.budget import Allowance
from greenproof.measure.calibration import Calibration, Calibrator
from greenproof.measure.evidence.cache import Counter, EvidenceCache
from greenproof.measure.workbench import Workbench
from greenproof.model.conditions import AS_COLLECTED
from greenproof.model.findings import AT_SITES
from greenproof.model.observation import Observation, Suite
from greenproof.model.request import RunRequest
from greenproof.model.tally import Tally
from greenproof.repo.snapshot import Snapshot
from greenproof.toolchains.results import traits_of

Part = TypeVar("Part")


class RunContext:
    """The runs of one check on one tree."""

    def __init__(self, bench: Workbench, request: RunRequest) -> None:
        self.bench, self.request = bench, request
        self.progress, self.budget, self.chance = bench.progress, bench.budget, bench.chance
        self.draw, self.draw_pinned = bench.draw, bench.draw_pinned
        self.fresh_trial = bench.fresh_trial
        self.tally = Tally()
        self._made: dict[type, Any] = {}

    @cached_property
    def cache(self) -> EvidenceCache:
        cache = EvidenceCache(self.bench, self.request, self.tally)
        return self.bench.stack.enter_context(closing(cache))

    @cached_property
    def counter(self) -> Counter:
        return Counter(self.cache, self.tally, self.request.target)

    @cached_property
    def calibration(self) -> Calibration:
        """Replaced only when the count shows that its mode disturbs the check."""
        return Calibrator(self.bench, self.request, self.counter, self.first_probes()).calibrate()

    def first_probes(self) -> Probes:
        """The lines to watch in the first run."""
        return ()

    @cached_property
    def as_collected(self) -> Observation | None:
        """The suite in one process, unshuffled. None where we cannot choose its tests."""
        if not traits_of(self.first.results).takes_an_order:
            return None
        conditions = replace(self.draw_pinned(), order=AS_COLLECTED)
        run = self.run(Trial(conditions=conditions, watch=True, survey=self._surveyed))
        return run if run.results.suite and run.results.suite.tests else None

    @cached_property
    def survey(self) -> Observation:
        """Its notes say which tests start threads, list folders, query or draw entropy."""
        trial = Trial(conditions=self.draw_pinned(), survey=self._surveyed)
        return self.as_collected or self.run(trial)

    @property
    def _surveyed(self) -> tuple[str, ...]:
        return tuple(dimension for dimension in AT_SITES if dimension in self.request.dimensions)

    @property
    def suite(self) -> Suite | None:
        return self.as_collected.results.suite if self.as_collected else None

    def once(self, kind: type[Part], make: Callable[[], Part]) -> Part:
        """A part that a later layer defines."""
        if kind not in self._made:
            self._made[kind] = make()
        return cast(Part, self._made[kind])

    def has(self, part: str) -> bool:
        """Whether one of the parts above has been made."""
        return part in vars(self)

    def begin(
        self, engine: Engine, trial: Trial, mode: Mode | None = None
    ) -> Callable[[], Observation]:
        """Start a run now, if two may go at once. The result is a function that gives it."""
        how = mode or self.mode
        return engine.start(trial, how) if how.jobs > 1 else lambda: engine.run_one(trial, how)

    def run(self, trial: Trial) -> Observation:
        mode = self.mode
        return self.engine.run_one(trial, mode)

    @property
    def snapshot(self) -> Snapshot:
        return self.bench.snapshot

    @property
    def engine(self) -> Engine:
        return self.bench.engine

    @property
    def first(self) -> Observation:
        return self.calibration.first

    @property
    def mode(self) -> Mode:
        return self.calibration.mode

    @property
    def reference_mode(self) -> Mode:
        return self.calibration.reference_mode

    @property
    def is_quick(self) -> bool:
        return self.seconds_a_run <= traits_of(self.first.results).quick_seconds

    @property
    def allowance(self) -> Allowance:
        return Allowance(self.seconds_a_run, self.request.hurried)

    @property
    def seconds_a_run(self) -> float:
        """The quickest so far: a workspace's first run also compiles, and ours is watched."""
        return min(
            self.first.seconds, self.counter.quickest if self.has("counter") else self.first.seconds
        )
