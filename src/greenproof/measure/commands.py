"""Spelling the greenproof commands that a report prints."""

import math
import shlex
import shutil
import sys
from datetime import datetime

from greenproof.model.conditions import AS_COLLECTED, Conditions
from greenproof.model.findings import Dimension
from greenproof.model.request import ControlOptions, Fixtures, Isolation, RunRequest
from greenproof.model.test_id import TestId
from greenproof.toolchains.pytest import split_direct


def repeats_for(rate: float) -> int:
    """Runs enough to show a flake seen at this rate, allowing that it is half as frequent."""
    return math.ceil(math.log(1e-4) / math.log1p(-rate / 2))


def rerun_command(
    request: RunRequest, conditions: Conditions, *, focus: str | None, repeats: int, seeds: bool
) -> str:
    """`seeds`: the fault needs the seeds of `conditions`, and not just its perturbations."""
    clock = conditions.clock and datetime.fromtimestamp(conditions.clock).astimezone()
    options: list[tuple[str, object]] = [
        ("--seed", seeds and conditions.seed),
        ("--hash-seed", seeds and conditions.hash_seed),
        *(
            (f"--{v.dimension}", v.value)
            if v.dimension in (Dimension.TIMEZONE, Dimension.LOCALE)
            else ("--vary", f"{v.dimension}={v.value}")
            for v in conditions.varied
        ),
        ("--clock", clock and clock.isoformat()),
        ("--load", conditions.load),
        ("--copies", conditions.copies),
        ("--xdist", conditions.xdist),
        ("--shuffle", conditions.shuffle),
        ("--twice", conditions.twice),
        ("--as-collected", conditions.order == AS_COLLECTED),
        *(("--test", test) for test in conditions.order or ()),
        ("--focus", conditions.order != (focus,) and focus),
        ("--repeat", repeats > 1 and repeats),
        ("--runner", request.is_remote and request.runner),
    ]
    return _spell("rerun", options, request)


def command_for(test: str, request: RunRequest) -> str:
    """One that runs a single test."""
    direct = split_direct(request.check.command)
    if direct and (request.workdir / TestId(test).file).is_file():
        return f"{direct[0]} {shlex.quote(test)}"
    return _spell("rerun", [("--test", test)], request)


def control_command(request: RunRequest, test: str | None, base: str | None) -> str:
    asked, fixtures = request.control, request.control.fixtures
    options: list[tuple[str, object]] = [
        ("--test", test),
        ("--base", base and base[:12]),
        ("--runner-b", asked.runner_b != ControlOptions.runner_b and asked.runner_b),
        *(("--keep", path) for path in asked.keep),
        ("--fixtures", fixtures.folder != Fixtures.folder and fixtures.folder),
        *(("--fixture-exclude", glob) for glob in fixtures.excluded),
        ("--fixture-modes", fixtures.modes),
    ]
    return _spell("revert-control", options, request)


def _spell(command: str, options: list[tuple[str, object]], request: RunRequest) -> str:
    check = request.check
    of_the_check: list[tuple[str, object]] = [
        ("--setup", check.setup),
        ("--junit", check.junit),
        ("--timeout", check.timeout and f"{check.timeout:g}"),
        (
            "--isolation",
            request.isolation is not Isolation.AUTO and not request.is_remote and request.isolation,
        ),
    ]
    words = ["greenproof"] if shutil.which("greenproof") else [sys.executable, "-m", "greenproof"]
    words.append(command)
    for flag, value in (*options, *of_the_check):
        if value:
            words += [flag] if value is True else [flag, str(value)]
    return shlex.join([*words, "--check", check.command])
