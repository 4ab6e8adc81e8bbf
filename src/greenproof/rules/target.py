"""How many runs to make, and when to stop making them."""

from dataclasses import dataclass

from greenproof.rules.bounds import MIN_RUNS, runs_for

DEFAULT_RATE = 0.01
DEFAULT_SECONDS = 60.0


@dataclass(frozen=True, kw_only=True)
class Target:
    """What the user asked of the bound. With nothing asked, we aim at `DEFAULT_RATE`."""

    confidence: float = 0.95
    max_flake_rate: float | None = None
    runs: int | None = None

    @property
    def rate(self) -> float:
        return self.max_flake_rate or DEFAULT_RATE

    @property
    def planned_runs(self) -> int:
        return self.runs or runs_for(self.rate, self.confidence)

    @property
    def is_default(self) -> bool:
        return self.runs is None and self.max_flake_rate is None

    def wants_more(self, *, started: int, flakes: int, out_of_time: bool) -> bool:
        """Whether to start another counted run. `out_of_time` is about the default budget."""
        if started >= self.planned_runs:
            return False
        if self.runs is not None or started < MIN_RUNS:
            return True
        return not flakes and not (self.is_default and out_of_time)
