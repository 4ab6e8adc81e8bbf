"""Before the agent's first call for a check: no trusted check, no loop."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from greenproof.agents.loop.environment_drift import survey
from greenproof.agents.loop.plan import Halt
from greenproof.agents.loop.receipt import Entry
from greenproof.engine.trial import IN_PLACE, SANDBOX, Mode, Trial
from greenproof.engine.workspaces.bubblewrap import sandbox_problem
from greenproof.flakes.causes.dimensions import variation
from greenproof.flakes.doctor.pipeline import doctor_pipeline
from greenproof.guards.files import GuardedFiles
from greenproof.judge.context import Context, Request
from greenproof.judge.pipeline import Judgement
from greenproof.judge.report import Report, Status
from greenproof.measure.base_run import BaseRun
from greenproof.measure.calibration import Calibration
from greenproof.measure.clock_shim import choose_shim
from greenproof.measure.workbench import Workbench
from greenproof.model.conditions import Conditions
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.findings import Dimension, Gate
from greenproof.model.observation import Observation, Results
from greenproof.model.serialising import to_json
from greenproof.repo.bases import doctor_base

# Given each of the doctor's reports, also one that was cut short.
Keep = Callable[[Report], None]
_VARIED = (Dimension.TIMEZONE, Dimension.LOCALE)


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


def pin(bench: Workbench, mode: Mode) -> Observation:
    """A watched run under new pins, with the user's own timezone and locale."""
    zone = os.path.realpath("/etc/localtime").partition("/zoneinfo/")[2]
    named = map(os.environ.get, ("LC_ALL", "LC_CTYPE", "LANG"))
    # macOS sets LC_CTYPE to UTF-8, which is no value for LC_ALL.
    locale = next((name for name in named if name and name != "UTF-8"), "C")
    if locale == "C":
        # Under plain C a Python check works in UTF-8, which our "C" would switch off.
        locale = "POSIX" if os.environ.get("LC_ALL") or sys.platform != "linux" else "C.UTF-8"
    drawn = pin_keys(bench.draw_pinned())
    pins = from_keys(drawn | {"timezone": os.environ.get("TZ") or zone, "locale": locale})
    run = watched(bench, mode, pins)
    if choose_shim(bench, mode, run.results.suite.python if run.results.suite else None):
        return run
    shifted = watched(bench, mode, replace(pins, clock=float(int(time.time()))))
    return shifted if shifted.fingerprint == run.fingerprint else run


def watched(bench: Workbench, mode: Mode, pins: Conditions) -> Observation:
    """Code that --setup cannot build is an honest red. The bench then has no engine."""
    try:
        engine = bench.engine
    except GreenproofError as failure:
        if failure.reason is not Reason.EXECUTION_FAILURE:
            raise
        said, results = f"{failure.cause}\n{failure.output}", Results(source="exit_code")
        return Observation(
            conditions=replace(pins, clock=None),
            exit_code=1,
            seconds=0,
            results=results,
            output_tail=said,
        )
    # This clock is one that the user's check really had, so the run is not confined.
    return engine.run_one(Trial(conditions=pins, watch=True, confined=False), mode)


def pin_keys(pins: Conditions) -> dict[str, Any]:
    """As a receipt has them."""
    varied = {str(dimension): pins.value_of(dimension) for dimension in _VARIED}
    return {"seed": pins.seed, "hash_seed": pins.hash_seed, **varied, "clock": pins.clock}


def from_keys(keys: dict[str, Any]) -> Conditions:
    varied = (variation(dimension, keys[dimension]) for dimension in _VARIED if keys[dimension])
    return Conditions(
        seed=keys["seed"],
        hash_seed=keys["hash_seed"],
        varied=tuple(filter(None, varied)),
        clock=keys["clock"],
    )
