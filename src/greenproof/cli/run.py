"""`greenproof run`."""

import sys
from dataclasses import asdict, dataclass, fields, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from greenproof.cli.doctor import AdequacyFlags, GateFlags
from greenproof.cli.ending import Ending, stopped_by
from greenproof.cli.flags import option, whole_number
from greenproof.cli.gate import GuardFlags
from greenproof.cli.measuring import plan
from greenproof.cli.options import Base, CheckFlags, ProbeFlags, build_request, find_workdir
from greenproof.cli.receipts import open_receipt
from greenproof.render.console import Page
from greenproof.render.loop import caveats, loop_keys, print_entry, print_halt
from greenproof.render.probe_json import doctor_keys
from greenproof.render.probe_terminal import print_findings
from greenproof.render.progress import ProgressDisplay
from greenproof.rules.halts import Failure, Interrupted, Reason, UsageError
from greenproof.rules.receipt import Receipt
from greenproof.rules.report import Report
from greenproof.settings.defaults import find_defaults
from greenproof.settings.tasks import load_tasks
from greenproof.settings.values import parse_address, parse_duration, parse_run_id
from greenproof.store.receipts import find_receipt, receipt_path
from greenproof.store.records import new_id
from greenproof.workflows.loop.lifetime import LoopRun, run_loop
from greenproof.workflows.loop.options import Goal, LoopOptions
from greenproof.zone.zone import Zone, take_keys

MAX_ITERATIONS = 10_000
_COUNT = whole_number(MAX_ITERATIONS)
_PATHS = ("config", "tasks")
_NOT_RESUMED = ("workdir", "json", "once")
Flags = TypeVar("Flags", CheckFlags, ProbeFlags, GateFlags, AdequacyFlags, GuardFlags, "LoopFlags")


@dataclass(frozen=True, kw_only=True)
class LoopFlags:
    exec: Annotated[str | None, option("--exec", "The agent: any shell command.", "CMD")] = None
    tasks: Annotated[Path | None, option("--tasks", "A task list, in YAML.", "FILE")] = None
    max_iterations: Annotated[int | None, option("--max-iterations", "10.", "N", _COUNT)] = None
    once: Annotated[bool, option("--once", "One iteration.")] = False
    max_time: Annotated[
        float | None, option("--max-time", "For the whole loop.", "DURATION", parse_duration)
    ] = None
    agent_timeout: Annotated[
        float | None, option("--agent-timeout", "For one call: 30m.", "DURATION", parse_duration)
    ] = None
    no_progress_k: Annotated[
        int | None, option("--no-progress-k", "Idle iterations to allow: 3.", "N", _COUNT)
    ] = None
    failures_cmd: Annotated[
        str | None, option("--failures-cmd", "Prints the id of each failing test.", "CMD")
    ] = None
    converged_exit: Annotated[
        int | None, option("--converged-exit", "Exit so on success.", "N", whole_number(255, 0))
    ] = None
    base: Base = None
    isolate: Annotated[bool, option("--isolate", "Give the agent a zone of its own.")] = False
    key_env: Annotated[
        list[str] | None, option("--key-env", "A variable that the zone gets.", "NAME")
    ] = None
    egress_allow: Annotated[
        list[str] | None,
        option("--egress-allow", "What the zone may reach.", "HOST:PORT", parse_address),
    ] = None

    def zone(self, stored: list[str]) -> Zone | None:
        if not self.isolate and (self.key_env or self.egress_allow):
            raise UsageError(
                "--key-env and --egress-allow confine nothing alone.", "Add --isolate."
            )
        keys = take_keys(self.key_env or [], stored)
        return Zone(egress=tuple(self.egress_allow or ()), keys=keys) if self.isolate else None


def run(
    context: typer.Context,
    check: CheckFlags,
    loop: LoopFlags,
    guards: GuardFlags,
    probe: ProbeFlags,
    gates: GateFlags,
    adequacy: AdequacyFlags,
    run_id: Annotated[
        str | None, option("--run-id", "Names the receipt.", "ID", parse_run_id)
    ] = None,
    resume: Annotated[bool, option("--resume", "Go on with the last run, or --run-id.")] = False,
) -> Ending:
    """Call an agent until the check is green, and the green is real."""
    workdir = find_workdir(check.workdir)
    receipt = Receipt(receipt_path(workdir, run_id or new_id(datetime.now(UTC))), [])
    # A loop that was killed before its receipt has nothing to resume, and starts.
    if resume and (find_receipt(workdir, run_id) or not loop.exec):
        receipt = open_receipt(workdir, run_id)
        if not receipt.intact:
            cause = f"{receipt.path} is not as it was written."
            raise Failure(Reason.OBJECTIVE_UNVERIFIED, cause, "Start a new run.")
        stored = (receipt.last("resume") or receipt.entries[0])["flags"]
        if check.words or check.check:
            stored = stored | {"words": None, "check": None}
        check, loop, guards = (
            _resumed(check, stored),
            _resumed(loop, stored),
            _resumed(guards, stored),
        )
        probe, gates = _resumed(probe, stored), _resumed(gates, stored)
        adequacy = _resumed(adequacy, stored)

    request = build_request(check, probe, needs_check=not loop.tasks)
    request = replace(adequacy.apply(gates.apply(request)), base=loop.base)
    if probe.plan:
        return plan(request)
    if not (loop.exec and loop.exec.strip()):
        raise UsageError("No agent was given.", 'Add one, as in --exec "sh agent.sh".')
    if loop.tasks and (check.words or check.check):
        raise UsageError("--tasks and a check were both given.", "Each task has its own check.")
    goals = [Goal(command=request.check.command)]
    if loop.tasks:
        tasks = load_tasks(loop.tasks)
        goals = [Goal(command=t.check or "", id=t.id, prompt=t.prompt or "") for t in tasks]
    flags = _given(check, loop, guards, probe, gates, adequacy)
    stored_texts = [request.check.setup or "", *(goal.command for goal in goals)]
    stored_texts += map(str, flags.values())
    options = LoopOptions(
        agent=loop.exec,
        goals=tuple(goals),
        guards=guards.options(workdir, check.config, loop.tasks),
        monitor=find_defaults(check.config, workdir).monitor,
        max_iterations=receipt.last("iteration").get("iteration", 0) + 1
        if loop.once
        else loop.max_iterations or 10,
        max_time=loop.max_time,
        agent_timeout=loop.agent_timeout or 30 * 60,
        patience=loop.no_progress_k or 3,
        failures_command=loop.failures_cmd,
        zone=loop.zone(stored_texts),
        flags=flags,
    )
    return _ending(LoopRun(receipt, Report(request=request)), options, loop, context)


def _ending(run: LoopRun, options: LoopOptions, flags: LoopFlags, context: typer.Context) -> Ending:
    receipt = run.receipt
    try:
        with ProgressDisplay(run.report.request.target.confidence) as progress:
            run_loop(run, options, progress, context.obj, partial(print_entry, progress.page))
        converged = receipt.reason is Reason.SUCCESS_CONDITION_MET
        code = flags.converged_exit if converged else None
        ending = Ending(reason=receipt.reason, show=lambda: _show(run), own_exit_code=code)
    except (Exception, Interrupted) as error:
        ending = stopped_by(error)
    if not receipt.entries:
        return ending
    findings = list(map(asdict, run.report.ranked_findings()))
    keys = loop_keys(receipt) | {
        "findings": findings,
        "adequacy": doctor_keys(run.report)["adequacy"],
    }
    return replace(ending, keys=keys, warnings=[*caveats(receipt), *run.report.warnings])


def _show(run: LoopRun) -> None:
    print_halt(run.receipt, timeline=False)
    if run.report.errors:
        print_findings(Page(sys.stdout), run.report)


def _given(*groups: Any) -> dict[str, object]:
    return {
        name: str(value.resolve()) if isinstance(value, Path) else value
        for group in groups
        for name, value in vars(group).items()
        if value is not None and value is not False and name not in _NOT_RESUMED
    }


def _resumed(given: Flags, stored: dict[str, Any]) -> Flags:
    """The flags that the run had, under those that are given now."""
    names = (field.name for field in fields(given) if not getattr(given, field.name))
    kept: dict[str, Any] = {
        name: Path(stored[name]) if name in _PATHS else stored[name]
        for name in names
        if name in stored
    }
    if isinstance(given, GuardFlags):
        kept["blocked_path"] = [
            *stored.get("blocked_path", ()),
            *(given.blocked_path or ()),
        ] or None
    return replace(given, **kept)
