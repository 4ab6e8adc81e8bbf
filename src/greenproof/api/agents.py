"""The Stop hook, stale verdicts and the loop, from their options."""

import os
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from greenproof.agents.hook.block_limit import Answer, or_let_go
from greenproof.agents.hook.stop import Turn, answer_stop, lost_config
from greenproof.agents.loop import replay as replaying
from greenproof.agents.loop.lifetime import LoopRun, run_loop
from greenproof.agents.loop.plan import Goal, LoopPlan, load_tasks
from greenproof.agents.loop.progress import MonitorSettings
from greenproof.agents.loop.receipt import Entry, Receipt, find_receipt, read_receipt, receipt_path
from greenproof.agents.loop.replay import Replay
from greenproof.agents.loop.verdict import loop_verdict, receipt_verdict
from greenproof.agents.stale import head
from greenproof.agents.stale.rule import JudgeVerdict, StalenessRule, parse_verdict, verdict_keys
from greenproof.agents.zone.zone import Zone, take_keys
from greenproof.api.config import find_config
from greenproof.api.options import LoopOptions, Options, parse_options
from greenproof.api.requests import doctor_request, gate_request, progress_of
from greenproof.flakes.doctor.verdict import plan_verdict
from greenproof.judge.context import Request
from greenproof.judge.excuses.records import new_id
from greenproof.judge.report import Report
from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.model.request import Check, Isolation
from greenproof.model.secrets import unmasked
from greenproof.model.verdict import Verdict, verdict_of
from greenproof.repo.git import in_worktree_of, main_checkout
from greenproof.repo.inputs import find_workdir

_NOT_STORED = ("once", "run_id", "resume", "progress", "cancel")


def may_stop(turn: Turn, named: Path | None, options: Options) -> Answer:
    """`named` is --workdir."""
    if "GREENPROOF_ITERATION" in os.environ:
        # A loop has called this agent. It judges the work itself, and guards its own folder.
        return Answer()
    workdir = find_workdir(in_worktree_of(turn.cwd, named or turn.project))
    try:
        request = gate_request(workdir, options)
    except UsageError:
        if turn.sent_back or not (answer := lost_config(workdir, turn.began)):
            raise
    else:
        request = replace(request, time_budget=None, hurried=True, lender=main_checkout(workdir))
        answer = answer_stop(request, progress_of(options), turn)
    return or_let_go(answer, workdir, turn.session)


def judge_head(workdir: Path, options: Options, worker: str | None) -> JudgeVerdict:
    get = options.get
    if not get("judge", "").strip():
        raise UsageError("No judge was given.", 'Add one, as in --judge "pytest -q".')
    check = Check(command=options["judge"], setup=get("setup"), timeout=get("timeout"))
    request = Request(
        workdir=workdir, check=check, isolation=Isolation(get("isolation", Isolation.AUTO))
    )
    return head.judge_head(request, worker, progress_of(options))


def decide(workdir: Path, keys: dict[str, Any], options: Options) -> Verdict:
    given, skew = parse_verdict(keys), options.get("max_clock_skew")
    rule = StalenessRule() if skew is None else StalenessRule(timedelta(seconds=skew))

    def count(ruled: head.Ruled) -> None:
        if metrics := options.get("metrics_file"):
            # Slow to import, and most calls keep no counters.
            from greenproof.agents.stale.metrics import count_verdict

            label = options.get("workspace") or workdir.name
            count_verdict(metrics, label, stale=ruled.action.stale, passed=ruled.verdict.passed)

    again = (
        partial(judge_head, workdir, options, given.worker_session)
        if options.get("judge")
        else None
    )
    *set_aside, last = head.decide(given, workdir, rule, judge=again, set_aside=count)
    action = last.action

    def act() -> None:
        try:
            if action.bounce and options.get("on_bounce"):
                head.bounce(options["on_bounce"], last, workdir)
        finally:
            # Only now, so that nothing comes between the look at HEAD and the action.
            count(last)

    verdict = Verdict(
        reason=None
        if action.accept
        else Reason.CHECK_FAILED
        if action.bounce
        else Reason.VERDICT_STALE,
        result={
            "stale": action.stale,
            "bounce": action.bounce,
            "rejudge": action.rejudge,
            "accept": action.accept,
            "verdict": verdict_keys(last.verdict),
            "head": last.head.sha,
            "rejudged": len(set_aside),
        },
    )
    return verdict_of(act, lambda _: verdict)


def run(workdir: Path, options: Options, show: Callable[[Entry], None]) -> Verdict:
    run_id = options.get("run_id")
    receipt = Receipt(receipt_path(workdir, run_id or new_id(datetime.now(UTC))), [])
    # A loop that was killed before its receipt has nothing to resume, and starts.
    if options.get("resume") and (find_receipt(workdir, run_id) or not options.get("exec")):
        receipt = _open(workdir, run_id)
        options = _resumed(receipt, options)
    request = doctor_request(workdir, options, needs_check="tasks" not in options)
    if options.get("plan"):
        return plan_verdict(request.target)
    plan, loop = _plan(request, options, receipt), LoopRun(receipt, Report(request=request))
    verdict = verdict_of(
        lambda: run_loop(loop, plan, progress_of(options), show),
        lambda _: loop_verdict(receipt, loop.report) if receipt.entries else Verdict(),
    )
    converged = verdict.reason is Reason.SUCCESS_CONDITION_MET
    return replace(verdict, own_exit_code=options.get("converged_exit")) if converged else verdict


def report(workdir: Path, named: str | None, *, timeline: bool) -> Verdict:
    return receipt_verdict(_open(workdir, named), workdir, timeline=timeline)


def replay(workdir: Path, named: str | None, options: Options) -> Replay:
    return replaying.replay(
        _open(workdir, named), options.get("iteration"), workdir, progress_of(options)
    )


def _open(workdir: Path, named: str | None) -> Receipt:
    if not (path := find_receipt(workdir, named)):
        raise UsageError(
            f"There is no receipt{f' for {named}' if named else ''} in {workdir}.",
            "`greenproof run` writes one, under .greenproof/runs.",
        )
    return read_receipt(path)


def _resumed(receipt: Receipt, given: Options) -> Options:
    """The options that the run had, under those that are given now. No path is unblocked."""
    if not receipt.intact:
        cause = f"{receipt.path} is not as it was written."
        raise GreenproofError(Reason.OBJECTIVE_UNVERIFIED, cause, "Start a new run.")
    flags = dict((receipt.last("resume") or receipt.entries[0])["flags"])
    # Format 1 may give the check as the words after `--`, and name the only network there is.
    flags.pop("exec_network", None)
    flags["check"] = flags.pop("words", None) or flags.get("check")
    stored = parse_options(LoopOptions, unmasked(flags))
    blocked = [*stored.get("blocked_path", ()), *given.get("blocked_path", ())]
    # Likewise, a later --policy adds to a list of the first.
    policy = [*stored.get("policy", ()), *given.get("policy", ())]
    lists = {"blocked_path": blocked, "policy": policy}
    return stored | given | {name: items for name, items in lists.items() if items}


def _plan(request: Request, options: Options, receipt: Receipt) -> LoopPlan:
    get = options.get
    if not get("exec", "").strip():
        raise UsageError("No agent was given.", 'Add one, as in --exec "sh agent.sh".')
    if get("tasks") and get("check"):
        raise UsageError("--tasks and a check were both given.", "Each task has its own check.")
    if not get("isolate") and (get("key_env") or get("egress_allow")):
        raise UsageError("--key-env and --egress-allow work only in a sandbox.", "Add --isolate.")
    goals = [Goal(command=request.check.command)]
    if get("tasks"):
        goals = [
            Goal(command=t.check or "", id=t.id, prompt=t.prompt or "")
            for t in load_tasks(options["tasks"])
        ]
    flags: dict[str, Any] = {
        name: str(value.resolve()) if isinstance(value, Path) else value
        for name, value in options.items()
        if name not in _NOT_STORED
    }
    stored_texts = [
        request.check.setup or "",
        *(g.command for g in goals),
        *map(str, flags.values()),
    ]
    keys = take_keys(get("key_env", []), stored_texts)
    zone = Zone(egress=tuple(get("egress_allow", ())), keys=keys, hidden=request.guards.hidden)
    done = receipt.last("iteration").get("iteration", 0)
    probe = find_config(get("config"), request.workdir).check.deterministic_probe
    monitor = probe.sequential_monitor
    return LoopPlan(
        agent=options["exec"],
        goals=tuple(goals),
        monitor=MonitorSettings(
            enabled=monitor.enabled,
            repeats_each_iteration=monitor.reprobe_affected_subset_each_iter,
            halt_below=monitor.halt_when_stability_below or probe.confidence_target,
        ),
        max_iterations=done + 1 if get("once") else get("max_iterations", 10),
        max_time=get("max_time"),
        agent_timeout=get("agent_timeout", 30 * 60),
        patience=get("no_progress_k", 3),
        failures_command=get("failures_cmd"),
        zone=zone if get("isolate") else None,
        flags=flags,
    )
