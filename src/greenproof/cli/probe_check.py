"""`greenproof probe-check`."""

import typer

from greenproof.cli.ending import Ending
from greenproof.cli.measuring import measure, plan
from greenproof.cli.options import CheckFlags, ProbeFlags, build_request


def probe_check(context: typer.Context, check: CheckFlags, probe: ProbeFlags) -> Ending:
    """Bound the check's flake rate, and name the tests that flake."""
    request = build_request(check, probe)
    return plan(request) if probe.plan else measure(request, context.obj, gates=False)
