"""Choosing k from a pilot on the patch tree. See docs/revert-control.md."""

import math
from dataclasses import dataclass

from greenproof.rules.bounds import STEADY_FAILURES, STEADY_PASSES, wilson_lower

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
