"""The property under control, and choosing k from a pilot of it. See docs/measurements.md."""

import math
from dataclasses import dataclass, field, replace

from greenproof.engine.trial import Trial, Witness
from greenproof.model.conditions import Conditions
from greenproof.model.decision import witness_id
from greenproof.model.observation import Observation, Outcome, fatal_signal
from greenproof.model.statistics import STEADY_FAILURES, STEADY_PASSES, wilson_lower
from greenproof.model.test_id import TestId, by_file
from greenproof.toolchains.results import obstacle

_FINE = (Outcome.PASSED, Outcome.XFAILED, Outcome.XPASSED)
RARER_WANTED = 5
MAX_PILOT, MAX_K = 200, 200
STEADY_K = 5
_LOOKS_STABLE = 0.01
# Five sightings give a rough rate, and a k that is too small costs more than one too large.
# So the rate is taken this many standard errors low.
_CAUTION = 1.2


@dataclass
class Pilot:
    passes: int = 0
    fails: int = 0

    @property
    def runs(self) -> int:
        return self.passes + self.fails

    def add(self, passed: bool) -> None:
        self.passes += passed
        self.fails += not passed

    def wants_more(self) -> bool:
        if not self.passes:
            return self.fails < STEADY_FAILURES
        if not self.fails:
            return self.passes < STEADY_PASSES
        return min(self.passes, self.fails) < RARER_WANTED and self.runs < MAX_PILOT

    @property
    def k(self) -> int:
        """Repeats after which a cell that flakes as the pilot did is unlikely to look stable."""
        if not (self.passes and self.fails):
            return STEADY_K
        rate = wilson_lower(min(self.passes, self.fails), self.runs, _CAUTION)
        return min(MAX_K, math.ceil(math.log(_LOOKS_STABLE) / math.log1p(-rate)))


@dataclass(kw_only=True)
class Property:
    witness: Witness
    # The tests of each run, with the witness's last. None: the check as it is.
    order: tuple[str, ...] | None = None
    pilot: Pilot = field(default_factory=Pilot)
    # It was seen to fail only beside other runs, which may have been the cause.
    only_in_a_crowd: bool = False

    def id(self, command: str) -> str:
        return witness_id(self.witness.test or command, self.witness.seed, self.witness.input)

    def trial(self, drawn: Conditions) -> Trial:
        seed = drawn.seed if self.witness.seed is None else self.witness.seed
        return Trial(conditions=replace(drawn, seed=seed, order=self.order), witness=self.witness)

    def passed(self, run: Observation) -> bool | None:
        """None: the run never came to it."""
        test = self.witness.test
        if test is None:
            died = run.exit_code is None or fatal_signal(run.exit_code)
            return None if obstacle(run) and not died else run.clean
        if test in run.tests:
            return None if run.tests[test] is Outcome.SKIPPED else run.tests[test] in _FINE
        if run.tests.get(TestId(test).file) is Outcome.ERROR:
            return False
        # A file or a subtest has an outcome of its own only when it fails.
        parent = test.partition("[subtest ")[0]
        if parent in run.tests or test in by_file(run.tests):
            return True
        return None
