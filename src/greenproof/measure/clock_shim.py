"""Choosing a clock shim, by proving on the check's own tools that it works."""

import time
from dataclasses import replace

from greenproof.engine.trial import Mode, Shim, Trial, find_faketime
from greenproof.measure.workbench import Workbench
from greenproof.model.observation import Observation
from greenproof.toolchains.clocks import ClockTests

_SHIFT = 400 * 86400
_SECONDS = 10


def choose_shim(bench: Workbench, mode: Mode, python: str | None) -> str | None:
    """Give the engine a shim that passes its self-test. Otherwise, say what would provide one."""
    tests = ClockTests(bench.request.check.command, python)
    if tests.why_never:
        return tests.why_never
    shims = [Shim.TIME_MACHINE] if tests.python else []
    shims += [Shim.FAKETIME] if find_faketime() else []
    for shim in shims:
        bench.use_shim(shim)
        runs = (_shifted(bench, mode, command) for command in tests.commands)
        if not (failed := next((run for run in runs if not _tells_the_date(run)), None)):
            return None
        if failed.denied:
            return bench.denials.why(failed)
    return tests.advice(has_shim=bool(shims))


def _shifted(bench: Workbench, mode: Mode, self_test: str) -> Observation:
    conditions = replace(bench.draw(), clock=time.time() + _SHIFT)
    trial = Trial(conditions=conditions, command=self_test, timeout=_SECONDS)
    return bench.engine.run_one(trial, mode)


def _tells_the_date(run: Observation) -> bool:
    printed, target = run.output_tail.split()[-1:], run.conditions.clock or 0
    return (
        run.green and printed != [] and printed[0].isdigit() and abs(int(printed[0]) - target) < 60
    )
