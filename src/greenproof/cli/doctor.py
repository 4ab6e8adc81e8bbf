"""`greenproof doctor`."""

from dataclasses import replace
from typing import Annotated

import typer

from greenproof.cli.ending import Ending
from greenproof.cli.flags import one_of, option
from greenproof.cli.measuring import measure, plan
from greenproof.cli.options import CheckFlags, ProbeFlags, build_request
from greenproof.rules.findings import Gate


def doctor(
    context: typer.Context,
    check: CheckFlags,
    probe: ProbeFlags,
    only: Annotated[
        list[str] | None, option("--only", "Run this gate; repeatable.", "GATE", one_of(Gate))
    ] = None,
    strict: Annotated[bool, option("--strict", "Fail a gate that cannot be measured.")] = False,
) -> Ending:
    """Say whether a loop or a merge may stop on the check, gate by gate."""
    gates = frozenset(map(Gate, only or Gate))
    request = build_request(check, probe)
    dimensions = frozenset(dimension for dimension in request.dimensions if dimension.gate in gates)
    request = replace(request, gates=gates, dimensions=dimensions, strict=strict)
    return plan(request) if probe.plan else measure(request, context.obj, gates=True)
