"""What `probe-check` and `doctor` have in common: measure, and say what there is to say."""

from dataclasses import replace

from greenproof.cli.ending import Ending, stopped_by
from greenproof.engine.interrupts import Interrupts
from greenproof.render.probe_json import doctor_keys, probe_keys
from greenproof.render.probe_sheet import probe_sheet
from greenproof.render.probe_terminal import print_report
from greenproof.render.progress import ProgressDisplay
from greenproof.rules.bounds import upper_bound
from greenproof.rules.halts import Interrupted, Reason
from greenproof.rules.report import Report
from greenproof.rules.request import Request
from greenproof.rules.wording import percent, plural
from greenproof.workflows.probe import probe


def measure(request: Request, interrupts: Interrupts, *, gates: bool) -> Ending:
    report = Report(request=request)
    stop = None
    try:
        with ProgressDisplay(request.target.confidence) as progress:
            probe(report, progress, interrupts)
    except (Exception, Interrupted) as error:
        stop = stopped_by(error)
    ending = stop or Ending(reason=report.halt_reason)
    interrupted = ending.reason is Reason.INTERRUPTED
    command = "doctor" if gates else "probe-check"
    return replace(
        ending,
        keys=probe_keys(report, complete=not stop) | (doctor_keys(report) if gates else {}),
        warnings=report.warnings,
        show=lambda: print_report(report, gates=gates, interrupted=interrupted),
        sheet=lambda: probe_sheet(report, command),
    )


def plan(request: Request) -> Ending:
    target = request.target
    bound = upper_bound(0, target.planned_runs, target.confidence)
    sentence = (
        f"{plural(target.planned_runs, 'run')} planned. If they agree, the flake rate is at most "
        f"{percent(bound)} at {target.confidence * 100:g}% confidence."
    )
    keys = {
        "planned_runs": target.planned_runs,
        "max_flake_rate": target.rate,
        "confidence": target.confidence,
    }
    return Ending(keys=keys, show=lambda: print(sentence))
