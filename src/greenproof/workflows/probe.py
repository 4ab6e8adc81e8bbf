"""Measuring a check: the workflow behind `probe-check` and `doctor`."""

from greenproof.engine.interrupts import Interrupts
from greenproof.engine.scheduler import OutOfTime
from greenproof.frameworks.pytest import direct_words
from greenproof.rules.findings import Gate
from greenproof.rules.flakes import caveats, unexplained_flakes
from greenproof.rules.report import Report
from greenproof.rules.wording import duration, percent, plural
from greenproof.workflows.attribution import is_our_doing
from greenproof.workflows.calibration import calibrate
from greenproof.workflows.counting import Count
from greenproof.workflows.idempotency import check_idempotency
from greenproof.workflows.progress import Progress
from greenproof.workflows.session import Session, open_session

_NOT_BUILT = (Gate.HERMETICITY, Gate.ADEQUACY, Gate.ISOLATION)


def probe(report: Report, progress: Progress, interrupts: Interrupts) -> None:
    """Fill in `report`. When this raises, the report holds what was measured until then."""
    report.unmeasured.update(dict.fromkeys(_NOT_BUILT, "This version does not measure it."))
    with open_session(report, progress, interrupts) as session:
        try:
            _measure(session)
        except OutOfTime:
            report.warn("The time budget ran out. Runs under way were ended, and not counted.")
        finally:
            report.findings += unexplained_flakes(report.tally)
        _conclude(session)


def _measure(session: Session) -> None:
    count, gates = Count(session), session.request.gates
    first = calibrate(session, count)
    if Gate.DETERMINISM in gates:
        _announce(session, count)
    if Gate.IDEMPOTENCY in gates:
        check_idempotency(session, first)
    if Gate.DETERMINISM in gates:
        count.proceed(pause_at_flake=True)
        while count.tally.flakes and is_our_doing(session, count):
            count.proceed(pause_at_flake=True)
        count.proceed(pause_at_flake=False)


def _announce(session: Session, count: Count) -> None:
    pace = session.seconds_a_run / session.mode.jobs
    session.progress.note(
        f"The first run took {duration(session.seconds_a_run)}. "
        f"Up to {plural(session.request.target.planned_runs, 'run')}, "
        f"{session.mode.jobs} at a time, will take about {duration(count.seconds_left(pace))}."
    )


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
    if session.look().tree != report.tree:
        report.warn("The working tree has changed since the snapshot that this verdict is about.")
