"""Before the agent's first call for a check: no trusted check, no loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from greenproof.engine.trial import IN_PLACE, SANDBOX, Mode
from greenproof.git.bases import doctor_base
from greenproof.guards.files import GuardedFiles
from greenproof.judge.context import Context
from greenproof.judge.doctor_steps import doctor_pipeline
from greenproof.judge.judge import Judgement
from greenproof.judge.request import Request
from greenproof.loop.options import Halt
from greenproof.loop.pins import from_keys, pin, pin_keys, watched
from greenproof.loop.surroundings import survey
from greenproof.measure.base_run import BaseRun
from greenproof.measure.calibration import Calibration
from greenproof.measure.clock_shim import choose_shim
from greenproof.measure.workbench import Workbench
from greenproof.rules.conditions import Conditions
from greenproof.rules.findings import Gate
from greenproof.rules.observation import Observation
from greenproof.rules.receipt import Entry
from greenproof.rules.report import Report, Status
from greenproof.rules.serialising import to_json
from greenproof.workspaces.bubblewrap import sandbox_problem

# Given each of the doctor's reports, also one that was cut short.
Keep = Callable[[Report], None]


@dataclass(kw_only=True)
class LoopStart:
    """What the iterations for one check are compared with."""

    # As the receipt has it.
    facts: Entry
    pins: Conditions
    mode: Mode
    # A run of the tree as it stands.
    latest: Observation

    def calibration(self, bench: Workbench) -> Calibration:
        return Calibration(first=self.latest, mode=self.mode, reference_mode=bench.reference_mode)


def ask_doctor(bench: Workbench, request: Request, keep: Keep) -> tuple[Report, Context]:
    pipeline = doctor_pipeline(request, in_loop=True)
    judgement = Judgement(Context(bench, request, doctor_base), pipeline)
    try:
        return judgement.run(), judgement.context
    finally:
        keep(judgement.report())


def examine(bench: Workbench, request: Request, keep: Keep) -> LoopStart:
    # Looked up now, since the agent may move HEAD or the branch.
    base = doctor_base(bench.snapshot, request.base) if request.base else None
    asked = replace(request, gates=request.gates - {Gate.ADEQUACY}, may_lack_tests=True)
    report, context = _trusted(bench, asked, keep)
    if request.mutate_command and Gate.ADEQUACY in request.gates and context.first.clean:
        only_adequacy = replace(request, gates=frozenset({Gate.ADEQUACY}), dimensions=frozenset())
        _trusted(bench, replace(only_adequacy, base=bench.snapshot.tree), keep)
    keep(Report(request=request))
    bench.budget.restart(None)
    bench.progress.activity("Pinning the check's conditions")
    mode, tree = replace(context.mode, jobs=1), bench.snapshot.tree
    run, check = pin(bench, mode), request.check
    files = GuardedFiles(bench.snapshot, tree, request)
    facts = {
        "tree": tree,
        "base": base.commit if base else tree,
        "check": {
            "command": check.command,
            "setup": check.setup,
            "junit": check.junit,
            "timeout": check.timeout,
        },
        "check_exit": run.exit_code,
        "green": run.clean,
        **measured_keys(report, skip=Gate.ADEQUACY),
        "sandboxed": mode.sandboxed,
        "needs_sandbox": False,
        "at_own_path": bench.reference_mode == IN_PLACE,
        "python": run.results.suite and run.results.suite.python,
        "pins": pin_keys(run.conditions),
        **survey(bench, mode, run, files, list(report.tools)),
    }
    return LoopStart(facts=facts, pins=run.conditions, mode=mode, latest=run)


def recall(bench: Workbench, request: Request, facts: Entry) -> LoopStart:
    """The agent has been at work since, so the doctor's verdict is taken from the receipt."""
    bench.advance(replace(request, time_budget=None))
    mode, pins = recorded_mode(bench, facts), from_keys(facts["pins"])
    run = watched(bench, mode, replace(pins, clock=None))
    python = run.results.suite.python if run.results.suite else None
    if pins.clock and (not bench.has_run or choose_shim(bench, mode, python)):
        pins = replace(pins, clock=None)
    return LoopStart(facts=facts, pins=pins, mode=mode, latest=run)


def recorded_mode(bench: Workbench, facts: Entry) -> Mode:
    """Also has --setup run as it was then."""
    can_mount = not sandbox_problem()
    bench.reference_mode = (
        IN_PLACE if can_mount and facts.get("at_own_path", facts["sandboxed"]) else Mode()
    )
    return SANDBOX if can_mount and facts["sandboxed"] else bench.reference_mode


def base_run_at(bench: Workbench, tree: str, start: LoopStart) -> BaseRun:
    if tree == bench.snapshot.tree and bench.has_run:
        engine, run = bench.engine, start.latest
    else:
        engine = bench.engine_for(tree, bench.runner)
        run = engine.run_one(bench.fresh_trial(), start.mode)
    return BaseRun.of(run, tree, engine, start.mode, bench.request)


def measured_keys(report: Report, *, skip: Gate | None = None) -> dict[str, Any]:
    gates = [report.gate(gate) for gate in Gate if gate is not skip]
    return {
        "gates": list(map(to_json, gates)),
        "skipped": [gate.name for gate in gates if gate.status == Status.SKIPPED],
        "waived": sorted(report.request.waived),
        "known": [f.test or "the check" for f in report.findings if f.known],
        "dimensions": {
            name: report.dimension(name)[0] for name in sorted(report.request.dimensions)
        },
        "runs": len(report.tally),
        "flake_bound": report.bound,
        "confidence": report.request.target.confidence,
    }


def first_fault(report: Report) -> str:
    return next(gate.detail for gate in map(report.gate, Gate) if gate.status == Status.FAIL)


def _trusted(bench: Workbench, request: Request, keep: Keep) -> tuple[Report, Context]:
    bench.advance(request)
    report, context = ask_doctor(bench, request, keep)
    if reason := report.halt_reason:
        raise Halt(
            reason, f"The check is not trusted, so no agent was called. {first_fault(report)}"
        )
    return report, context
