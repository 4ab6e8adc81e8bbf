"""Choosing a clock shim, by proving on the check's own tools that it works."""

import re
import shlex
import shutil
import time
from dataclasses import replace

from greenproof.engine.trial import Mode, Shim, Trial, find_faketime
from greenproof.measure.workbench import Workbench
from greenproof.model.observation import Observation

_SHIFT = 400 * 86400
_SECONDS = 10
# With the flags that keep our guest out, since the self-test must meet them too.
_PYTHON = re.compile(r"(?:^|[\s;&(])((?:[^\s;&(]*/)?python[\d.]*)((?:\s+-[BEIOPSbqsu]+)*)\s")
_NODE = r"(node|np[mx]|pnpm|yarn|jest|vitest)\b"
# Go reads the clock without the C library, and so does any static program.
_OUT_OF_REACH = re.compile(r"(^|[\s;&(/])(go|gotestsum|ginkgo)\s")

# Each prints the date after a sleep and a timed wait, and fails if either was wrong.
_PYTHON_TEST = """
import datetime, threading, time
start = time.monotonic()
time.sleep(0.02)
threading.Event().wait(0.02)
assert 0.035 < time.monotonic() - start < 5
assert abs(datetime.datetime.now().timestamp() - time.time()) < 5
print(int(time.time()))
"""
_NODE_TEST = "setTimeout(() => console.log(String(Math.round(Date.now() / 1000))), 20)"
_SHELL_TEST = "sleep 0.02 && date +%s"


def choose_shim(bench: Workbench, mode: Mode, python: str | None) -> str | None:
    """Give the engine a shim that passes its self-test. Otherwise, say what would provide one.

    `python` is the interpreter that runs the check's pytest, if there is one.
    """
    command = bench.request.check.command
    if _OUT_OF_REACH.search(command):
        return "No library can shift the clock of a Go program."
    named = _PYTHON.search(f"{command} ")
    python = python or (named[1] if named else None)
    self_tests = []
    if python:
        flags = named[2] if named else ""
        self_tests.append(f"{shlex.quote(python)}{flags} -c {shlex.quote(_PYTHON_TEST)}")
    # Beside Python it must start a command: `pytest tests/node` runs none.
    before_node = r"(^|[;&|(])\s*" if python else r"\b"
    if re.search(before_node + _NODE, command) and shutil.which("node"):
        self_tests.append(f"node -e {shlex.quote(_NODE_TEST)}")

    shims = [Shim.TIME_MACHINE] if python else []
    shims += [Shim.FAKETIME] if find_faketime() else []
    for shim in shims:
        bench.use_shim(shim)
        runs = (_shifted(bench, mode, self_test) for self_test in self_tests or [_SHELL_TEST])
        if not (failed := next((run for run in runs if not _tells_the_date(run)), None)):
            return None
        if failed.denied:
            return bench.denials.why(failed)
    if len(self_tests) > 1:
        return "Nothing here shifts the clocks of both Python and Node. Probe each part on its own."
    if named and set(named[2]) & set("EIS"):
        return "Start Python without -I, -E or -S to let its clock be shifted."
    if python:
        return "Install time-machine in the check's environment to shift its clock."
    if shims:
        return "The installed libfaketime fails its self-test; a newer one may pass."
    return "Install libfaketime (Linux) to shift the clock of a check that is not Python."


def _shifted(bench: Workbench, mode: Mode, self_test: str) -> Observation:
    conditions = replace(bench.draw(), clock=time.time() + _SHIFT)
    trial = Trial(conditions=conditions, command=self_test, timeout=_SECONDS)
    return bench.engine.run_one(trial, mode)


def _tells_the_date(run: Observation) -> bool:
    printed, target = run.output_tail.split()[-1:], run.conditions.clock or 0
    return (
        run.green and printed != [] and printed[0].isdigit() and abs(int(printed[0]) - target) < 60
    )
