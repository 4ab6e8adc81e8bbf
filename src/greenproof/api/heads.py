"""Judging HEAD, and acting on a verdict only while it is about this revision."""

from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from greenproof.api.requests import progress_of
from greenproof.api.stopping import verdict_of
from greenproof.judge import head
from greenproof.judge.request import Request
from greenproof.rules.check import Check
from greenproof.rules.halts import Reason, UsageError
from greenproof.rules.request import Isolation
from greenproof.rules.staleness import JudgeVerdict, StalenessRule
from greenproof.rules.verdict import Verdict
from greenproof.settings.options import Options
from greenproof.settings.verdicts import parse_verdict, verdict_keys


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
            from greenproof.store.metrics import count_verdict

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
