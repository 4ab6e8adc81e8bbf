"""Putting a cause into words."""

from collections.abc import Mapping
from datetime import datetime

from greenproof.rules.conditions import Conditions
from greenproof.rules.cures import CURES, polluter_cure, state_setter_cure
from greenproof.rules.findings import Dimension, Finding, Severity
from greenproof.rules.wording import listing
from greenproof.workflows.causes.cause import Cause
from greenproof.workflows.causes.lab import Subject


def findings_for(cause: Cause, failures: Mapping[Subject, str]) -> list[Finding]:
    when, otherwise, cure = _words(cause)
    harmless = cause.dimension is Dimension.RERUN_IN_PROCESS
    return [
        Finding(
            test=victim,
            dimension=cause.dimension,
            severity=Severity.WARNING if harmless else Severity.ERROR,
            culprits=cause.culprits,
            detail=f"It fails {when}: in {split.with_it} of {split.rounds} fresh runs, "
            f"against {split.without_it} {otherwise}.",
            cure=cure,
            failure=failures.get(victim, ""),
        )
        for victim, split in cause.victims.items()
    ]


def _words(cause: Cause) -> tuple[str, str, str]:
    """When it fails, what that was compared with, and the cure."""
    culprits, conditions = listing(cause.culprits), cause.conditions
    if cause.needs_culprits:
        return f"unless it runs after {culprits}", "with that", state_setter_cure(culprits)
    if cause.culprits:
        return f"after {culprits}", "alone", polluter_cure(culprits)
    cure = CURES[cause.dimension]
    if cause.dimension is Dimension.RANDOM_SEED:
        return f"with the random seed {conditions.seed}", "with another", cure
    if cause.dimension is Dimension.HASH_SEED:
        return f"with the hash seed {conditions.hash_seed}", "with another", cure
    return (
        describe(conditions, with_order=cause.dimension is Dimension.TEST_ORDER),
        "otherwise",
        cure,
    )


def describe(conditions: Conditions, *, with_order: bool = True) -> str:
    clock = conditions.clock and datetime.fromtimestamp(conditions.clock).astimezone()
    parts = [
        with_order and conditions.order is not None and "in another order",
        conditions.shuffle and f"when shuffled with the seed {conditions.shuffle}",
        conditions.twice and "when run a second time in one process",
        clock and f"when started on {clock:%A %Y-%m-%d at %H:%M:%S %Z}",
        conditions.timezone and f"in the timezone {conditions.timezone}",
        conditions.locale and f"in the locale {conditions.locale}",
        conditions.load and "while the CPUs are busy",
        conditions.copies and "beside a second copy of the check",
        conditions.xdist and "under xdist",
    ]
    return listing([part for part in parts if isinstance(part, str)], most=8) or "with other seeds"
