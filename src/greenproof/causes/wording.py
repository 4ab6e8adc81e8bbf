"""Putting a cause into words."""

from collections.abc import Mapping
from dataclasses import replace

from greenproof.causes.cause import Cause
from greenproof.causes.dimensions import code_for
from greenproof.causes.experiments import Subject
from greenproof.rules.conditions import Conditions
from greenproof.rules.findings import VARIED, Dimension, Finding, Severity
from greenproof.rules.wording import listing


def findings_for(cause: Cause, failures: Mapping[Subject, str]) -> list[Finding]:
    when, otherwise, cure = _words(cause)
    harmless = cause.dimension is Dimension.RERUN_IN_PROCESS
    return [
        Finding(
            test=victim,
            dimension=cause.dimension,
            severity=Severity.WARNING if harmless else Severity.ERROR,
            culprits=cause.culprits or _named(cause),
            detail=f"It fails {when}: in {split.with_it} of {split.rounds} fresh runs, "
            f"against {split.without_it} {otherwise}.",
            gist=f"It fails {when}.",
            cure=cure,
            failure=failures.get(victim, ""),
        )
        for victim, split in cause.victims.items()
    ]


def _named(cause: Cause) -> tuple[str, ...]:
    """The lines or the variables."""
    if own := getattr(code_for(cause.dimension), "culprits", None):
        return tuple(own(cause.conditions))
    return tuple(dict.fromkeys(place.partition(" (")[0] for place in cause.places))


def _words(cause: Cause) -> tuple[str, str, str]:
    """When it fails, what that was compared with, and the cure."""
    culprits, conditions = listing(cause.culprits), cause.conditions
    if cause.needs_culprits:
        return (
            f"unless it runs after {culprits}",
            "with that",
            f"Move the set-up that {culprits} does into a fixture, and use it here too.",
        )
    if cause.culprits:
        cure = f"Make {culprits} undo what it changes, in a fixture's teardown or with monkeypatch."
        return f"after {culprits}", "alone", cure
    cure = code_for(cause.dimension).CURE
    if cause.dimension is Dimension.RANDOM_SEED:
        return f"with the random seed {conditions.seed}", "with another", cure
    if cause.dimension is Dimension.HASH_SEED:
        return f"with the hash seed {conditions.hash_seed}", "with another", cure
    when = describe(conditions, with_order=cause.dimension is Dimension.TEST_ORDER)
    return f"{when}, at {listing(cause.places)}" if cause.places else when, "otherwise", cure


def describe(conditions: Conditions, *, with_order: bool = True) -> str:
    shown = conditions if with_order else replace(conditions, order=None)
    parts = filter(None, (code_for(dimension).describe(shown) for dimension in VARIED))
    return listing(list(parts), most=8) or "with other seeds"
