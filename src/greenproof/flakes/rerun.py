"""Running the check again under given conditions, to see a fault for oneself."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from greenproof.engine.trial import SANDBOX, Mode, Trial
from greenproof.engine.workspaces.bubblewrap import require_sandbox
from greenproof.measure.clock_shim import choose_shim
from greenproof.measure.workbench import Workbench
from greenproof.model.conditions import AS_COLLECTED, Conditions
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import Observation, fatal_signal, goes_wrong
from greenproof.model.request import Isolation
from greenproof.model.test_id import TestId, by_file, candidates, resolve
from greenproof.toolchains.results import obstacle


@dataclass(frozen=True)
class Rerun:
    tree: str
    focus: str | None
    runs: int
    went_wrong: bool
    last: Observation
    output: str


def rerun(
    bench: Workbench, impose: Callable[[Conditions], Conditions], focus: str | None, repeats: int
) -> Rerun:
    """Up to `repeats` runs, one at a time, until `focus` or else the check goes wrong."""
    mode = bench.reference_mode
    if bench.request.isolation is Isolation.SANDBOX:
        require_sandbox()
        mode = SANDBOX
    if impose(bench.draw()).clock:
        _prepare_clock(bench, mode)
    for number in range(1, repeats + 1):
        bench.progress.activity(f"Run {number} of at most {repeats}")
        run = bench.engine.run_one(Trial(conditions=impose(bench.draw()), verbose=True), mode)
        if run.denied and not (run.tests.get(focus) == "passed" if focus else run.green):
            raise bench.denials.error("the check at another date", run)
        if wrong := _judge(run, focus):
            break
    assert run.log
    return Rerun(
        bench.snapshot.tree, focus, number, wrong, run, run.log.read_text(errors="replace")
    )


def own_ids(bench: Workbench, spelled: Collection[str]) -> dict[str, str]:
    """Each id as we spell it. Only one that names no file needs a run to find out."""
    workdir, root = bench.request.workdir, bench.snapshot.root
    files = (TestId(test).file for test in spelled)
    known: Collection[str] = ()
    if not all((workdir / file).is_file() or (root / file).is_file() for file in files):
        known = bench.engine.run_one(bench.fresh_trial(), bench.reference_mode).tests
    return {test: resolve(test, known) if candidates(test, known) else test for test in spelled}


def _judge(run: Observation, focus: str | None) -> bool:
    """Whether it went wrong. A test that did not run has neither passed nor failed."""
    if focus and goes_wrong(run, focus):
        return True
    died = run.exit_code is None or fatal_signal(run.exit_code)
    # A file has an outcome of its own only when it fails to import.
    reached = {*run.tests, *by_file(run.tests)}
    blocked = obstacle(run)
    if blocked and not died and focus not in reached:
        raise GreenproofError(
            Reason.EXECUTION_FAILURE, blocked.cause, blocked.fix, output=run.output_tail
        )
    for test in (*(run.conditions.order or ()), focus):
        if test and test not in reached:
            if died or run.ended_early or not (run.green or run.tests):
                return True
            raise GreenproofError(
                Reason.EXECUTION_FAILURE, f"The test {test} did not run.", "Check its id."
            )
    return not focus and not run.green


def _prepare_clock(bench: Workbench, mode: Mode) -> None:
    trial = Trial(conditions=replace(bench.draw(), order=AS_COLLECTED), watch=True)
    suite = bench.engine.run_one(trial, mode).results.suite
    if problem := choose_shim(bench, mode, suite.python if suite else None):
        raise GreenproofError(Reason.EXECUTION_FAILURE, "The clock cannot be shifted.", problem)
