"""What a workflow asks the engine for."""

from dataclasses import dataclass

from greenproof.rules.conditions import Conditions


@dataclass(frozen=True, kw_only=True)
class Reuse:
    """Run the check once beforehand, in the same workspace."""

    # The leftovers of that run to keep; None keeps them all.
    keep: frozenset[str] | None = None
    reset: str | None = None


@dataclass(frozen=True, kw_only=True)
class Trial:
    conditions: Conditions
    reuse: Reuse | None = None
    # Note what the run uses outside its workspace.
    watch: bool = False


@dataclass(frozen=True, kw_only=True)
class Mode:
    """How trials are run. The default is the plainest: alone, in a copy."""

    sandboxed: bool = False
    jobs: int = 1
