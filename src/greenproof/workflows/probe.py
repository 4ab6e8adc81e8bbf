"""Measuring a check: the workflow behind `probe-check` and `doctor`."""

from greenproof.engine.interrupts import Interrupts
from greenproof.engine.scheduler import OutOfTime
from greenproof.frameworks.pytest import direct_words
from greenproof.rules.findings import Gate
from greenproof.rules.flakes import caveats, unexplained_flakes
from greenproof.rules.report import Report
from greenproof.rules.wording import percent, plural
from greenproof.workflows.calibration import calibrate
from greenproof.workflows.counting import Count
from greenproof.workflows.determinism import announce, count_runs
from greenproof.workflows.idempotency import check_idempotency
from greenproof.workflows.memory import Memory
from greenproof.workflows.progress import Progress
from greenproof.workflows.session import Session, open_session
from greenproof.workflows.warming import Warming

_NOT_BUILT = (Gate.HERMETICITY, Gate.ADEQUACY, Gate.ISOLATION)


def probe(report: Report, progress: Progress, interrupts: Interrupts) -> None:
    """Fill in `report`. When this raises, the report holds what was measured until then."""
    report.unmeasured.update(dict.fromkeys(_NOT_BUILT, "This version does not measure it."))
    with open_session(report, progress, interrupts) as session:
        memory = Memory(session)
        try:
            _measure(session, Count(session, memory))
        except OutOfTime:
            report.warn("The time budget ran out. Runs under way were ended, and not counted.")
            memory.recall_flakes()
        finally:
            report.findings += unexplained_flakes(report.tally)
        _conclude(session)


def _measure(session: Session, count: Count) -> None:
    request, memory = session.request, count.memory
    calibrate(session, count)
    if Gate.DETERMINISM in request.gates and count.wants_more():
        announce(session, count)
    if Gate.IDEMPOTENCY in request.gates:
        memory.once(f"idempotency {request.check.reset!a}", lambda: check_idempotency(session))
    if Gate.DETERMINISM in request.gates:
        count_runs(session, count, Warming(session))
        memory.recall_flakes()


def _conclude(session: Session) -> None:
    report, check = session.report, session.request.check
    if report.stable:
        report.measured[Gate.DETERMINISM] = (
            f"{plural(len(report.tally), 'run')} agreed: "
            f"the flake rate is at most {percent(report.bound)}."
        )
    for caveat in caveats(report.tally):
        report.warn(caveat)
    if report.results_from == "exit_code" and check.junit:
        report.warn(f"The check wrote no report at {check.junit}: only exit codes were compared.")
    elif report.results_from == "exit_code" and direct_words(check.command):
        report.warn(
            "pytest gave no per-test results, so only exit codes were compared. "
            "They need Python 3.10 or newer, started without -I, -E or -S."
        )
    if session.has_run and session.look().tree != report.tree:
        report.warn("The working tree has changed since the snapshot that this verdict is about.")
