"""`greenproof probe-check`."""

import typer

from greenproof.cli.ending import Ending
from greenproof.cli.measuring import measure, plan
from greenproof.cli.options import CheckFlags, ProbeFlags, RunnerFlag, build_request, on_runner
from greenproof.cli.outputs import OutputFlags, with_outputs


@with_outputs
def probe_check(
    context: typer.Context,
    check: CheckFlags,
    probe: ProbeFlags,
    outputs: OutputFlags,
    runner: RunnerFlag = None,
) -> Ending:
    """Bound the check's flake rate, and name the tests that flake."""
    request = on_runner(build_request(check, probe), runner)
    return plan(request) if probe.plan else measure(request, context.obj, gates=False)
