"""What the user asked of a revert control."""

from dataclasses import dataclass, field

from greenproof.rules.check import Fixtures

DEFAULT_EXPIRY = 14 * 86400.0


@dataclass(frozen=True, kw_only=True)
class ControlOptions:
    keep: tuple[str, ...] = ()
    seed: int | None = None
    input: bytes | None = None
    k: int | None = None
    runner_b: str = "sandbox"
    fixtures: Fixtures = field(default_factory=Fixtures)
    # Seconds for which a freeze lasts.
    expires: float = DEFAULT_EXPIRY
