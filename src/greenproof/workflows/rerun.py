"""Running the check again under given conditions, to see a fault for oneself."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from greenproof.engine.interrupts import Interrupts
from greenproof.engine.trial import Mode, Trial
from greenproof.rules.conditions import AS_COLLECTED, Conditions
from greenproof.rules.halts import Failure, Reason
from greenproof.rules.observation import Observation, fatal_signal
from greenproof.rules.obstacles import obstacle
from greenproof.rules.report import Report
from greenproof.rules.request import Isolation
from greenproof.rules.symptoms import goes_wrong
from greenproof.workflows.clock_shim import choose_shim
from greenproof.workflows.progress import Progress
from greenproof.workflows.session import Session, open_session
from greenproof.workspaces.sandbox import require_sandbox


@dataclass(frozen=True)
class Rerun:
    runs: int
    went_wrong: bool
    last: Observation
    output: str


def rerun(
    report: Report,
    progress: Progress,
    interrupts: Interrupts,
    *,
    impose: Callable[[Conditions], Conditions],
    focus: str | None,
    repeats: int,
) -> Rerun:
    """Up to `repeats` runs, one at a time, until `focus` or else the check goes wrong."""
    with open_session(report, progress, interrupts) as session:
        if session.request.isolation is Isolation.SANDBOX:
            require_sandbox()
            session.use(Mode(sandboxed=True))
        if impose(session.draw()).clock:
            _prepare_clock(session)
        for number in range(1, repeats + 1):
            progress.activity(f"Run {number} of at most {repeats}")
            run = session.engine.run_one(
                Trial(conditions=impose(session.draw()), verbose=True), session.mode
            )
            if wrong := _judge(run, focus):
                break
        assert run.log
        return Rerun(number, wrong, run, run.log.read_text(errors="replace"))


def _judge(run: Observation, focus: str | None) -> bool:
    if focus and (focus in run.tests or "::" not in focus) and run.tests:
        return goes_wrong(run, focus)
    blocked = obstacle(run)
    if blocked and run.exit_code is not None and not fatal_signal(run.exit_code):
        raise Failure(Reason.EXECUTION_FAILURE, blocked.cause, blocked.fix, output=run.output_tail)
    if focus and run.green:
        raise Failure(Reason.EXECUTION_FAILURE, f"The test {focus} did not run.", "Check its id.")
    return not run.green


def _prepare_clock(session: Session) -> None:
    conditions = replace(session.draw(), order=AS_COLLECTED)
    suite = session.engine.run_one(
        Trial(conditions=conditions, watch=True), session.mode
    ).results.suite
    if problem := choose_shim(session, suite.python if suite else None):
        raise Failure(Reason.EXECUTION_FAILURE, "The clock cannot be shifted.", problem)
