"""`greenproof rerun`."""

import sys
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from greenproof.cli.ending import Ending
from greenproof.cli.flags import option, whole_number
from greenproof.cli.options import CheckFlags, ProbeFlags, RunnerFlag, build_request, on_runner
from greenproof.render.console import Page
from greenproof.render.progress import ProgressDisplay
from greenproof.rules.conditions import AS_COLLECTED, SEEDS, Conditions
from greenproof.rules.halts import Reason, UsageError
from greenproof.rules.observation import describe_exit
from greenproof.rules.report import Report
from greenproof.rules.wording import plural
from greenproof.settings.values import MAX_RUNS, parse_instant
from greenproof.workflows.rerun import Rerun, rerun

_SEED = whole_number(SEEDS[-1])


@dataclass(frozen=True, kw_only=True)
class ConditionFlags:
    test: Annotated[
        list[str] | None, option("--test", "Run only these; pytest's in this order.", "ID")
    ] = None
    as_collected: Annotated[
        bool, option("--as-collected", "Run all tests unshuffled, in one process.")
    ] = False
    shuffle: Annotated[int | None, option("--shuffle", "Shuffle by this seed.", "N", _SEED)] = None
    twice: Annotated[bool, option("--twice", "Run each test twice in a row.")] = False
    seed: Annotated[int | None, option("--seed", "The random seed.", "N", _SEED)] = None
    hash_seed: Annotated[int | None, option("--hash-seed", "PYTHONHASHSEED.", "N", _SEED)] = None
    timezone: Annotated[str | None, option("--timezone", "As for TZ.", "ZONE")] = None
    locale: Annotated[str | None, option("--locale", "As for LC_ALL.", "NAME")] = None
    clock: Annotated[
        float | None, option("--clock", "Start at this date and time.", "ISO", parse_instant)
    ] = None
    load: Annotated[bool, option("--load", "Keep the CPUs busy.")] = False
    copies: Annotated[bool, option("--copies", "Run two copies at once.")] = False
    xdist: Annotated[bool, option("--xdist", "Spread the tests over two workers.")] = False

    def impose(self, drawn: Conditions) -> Conditions:
        given = {name: value for name, value in vars(self).items() if value}
        tests, as_collected = given.pop("test", None), given.pop("as_collected", None)
        order = tuple(tests) if tests else AS_COLLECTED if as_collected else None
        return replace(drawn, order=order, **given)


def rerun_check(
    context: typer.Context,
    check: CheckFlags,
    conditions: ConditionFlags,
    focus: Annotated[str | None, option("--focus", "Judge by this test alone.", "ID")] = None,
    repeat: Annotated[
        int | None, option("--repeat", "Try up to N times.", "N", whole_number(MAX_RUNS))
    ] = None,
    runner: RunnerFlag = None,
) -> Ending:
    """Run the check on a snapshot under given conditions. Exits 1 if it fails."""
    report = Report(request=on_runner(build_request(check, ProbeFlags()), runner))
    if report.request.is_far and (conditions.load or conditions.copies):
        raise UsageError("--load and --copies work only on this machine.", "Leave out --runner.")
    if conditions.test and len(conditions.test) == 1:
        focus = focus or conditions.test[0]
    with ProgressDisplay(report.request.target.confidence) as progress:
        result = rerun(
            report,
            progress,
            context.obj,
            impose=conditions.impose,
            focus=focus,
            repeats=repeat or 1,
        )
    return Ending(
        reason=Reason.CHECK_FAILED if result.went_wrong else None,
        keys={"tree": report.tree, "runs": result.runs, "check_exit": result.last.exit_code},
        show=lambda: _show(result, focus or "The check"),
    )


def _show(result: Rerun, subject: str) -> None:
    page = Page(sys.stdout)
    page.quote(result.output, indent=0, lines=slice(-200, None))
    if result.went_wrong:
        how = describe_exit(result.last.exit_code)
        page.line((f"{subject} failed in run {result.runs:,} ({how}).", "bold red"))
    else:
        page.line((f"{subject} passed in {plural(result.runs, 'run')}.", "bold green"))
