"""A test fails beside a second copy of the check, or under xdist."""

import os
import tempfile
from dataclasses import replace

from greenproof.flakes.causes.dimensions import NotApplied, Plan
from greenproof.flakes.causes.experiments import Experiments
from greenproof.model.conditions import Conditions
from greenproof.model.observation import Shared
from greenproof.model.text import listing

CURE = "Bind port 0 and write under a temp folder of the test's own, such as tmp_path."
_RUNS = 2


def plan(experiments: Experiments) -> Plan:
    context = experiments.context
    if context.request.is_remote:
        raise NotApplied("This cannot be varied on a remote runner.")
    if precious := [use.name for use in context.calibration.shared if _is_precious(use)]:
        raise NotApplied(f"Copies could harm {listing(precious)}.")
    runs = [replace(experiments.draw(), copies=True) for _ in range(_RUNS)]
    ways = ["two copies at once, on the same ports and temp folder"]
    if context.suite and context.suite.has_xdist and not context.suite.uses_xdist:
        runs.append(replace(experiments.draw(), xdist=True))
        ways.append("xdist")
    return Plan(summary=f"With {listing(ways)}.", crowded_runs=runs)


def describe(conditions: Conditions) -> str | None:
    if conditions.copies:
        return "beside a second copy of the check"
    return "under xdist" if conditions.xdist else None


def _is_precious(use: Shared) -> bool:
    temp_folders = tuple(f"{os.path.realpath(f)}/" for f in ("/tmp", tempfile.gettempdir()))
    if use.kind is Shared.Kind.FILE:
        return not os.path.realpath(use.name).startswith(temp_folders)
    return use.kind is Shared.Kind.SERVICE
