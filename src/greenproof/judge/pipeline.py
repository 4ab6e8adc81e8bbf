"""Taking a pipeline's steps, and putting their results together."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from greenproof.engine.scheduler import OutOfTime
from greenproof.judge.context import Context
from greenproof.judge.report import Report
from greenproof.model.findings import Finding, Red
from greenproof.model.step_result import Cost, CutShort, PatchName, StepResult
from greenproof.model.text import listing
from greenproof.toolchains.results import lost_results

Step = Callable[[Context, StepResult], StepResult]
_TIME_RAN_OUT = "The time budget ran out. Runs under way were ended, and not counted."


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    steps: Sequence[Step]
    # What the counted runs show by themselves. It makes no run, so it also serves after a stop.
    conclusion: Step
    stops_early: bool = False


def weigh(context: Context, result: StepResult) -> StepResult:
    """The one place where a fault is excused."""
    excuses, tally = context.request.excuses, context.tally

    def weighed(found: Finding) -> Finding:
        if isinstance(found, Red) and excuses.known_flake(found.test, tally.first_outcomes):
            found = replace(found, may_be_known=True)
        return excuses.apply(found, tally)

    return replace(result, findings=list(map(weighed, result.findings)))


def _settles_it(error: Finding) -> bool:
    return not isinstance(error, Red) or error.is_broken_by_the_change


def judge(context: Context, pipeline: Pipeline) -> Iterator[StepResult]:
    """All that is known, after each step."""
    so_far = StepResult()
    for step in pipeline.steps:
        try:
            so_far += weigh(context, step(context, so_far))
        except CutShort as cut:
            yield so_far + weigh(context, cut.result)
            raise cut.reason from None
        yield so_far
        if pipeline.stops_early and any(map(_settles_it, so_far.errors)):
            return


class Judgement:
    """Its report is true at any moment, so whatever stops it leaves the results so far."""

    def __init__(self, context: Context, pipeline: Pipeline) -> None:
        self.context, self._pipeline = context, pipeline
        self._so_far, self._began = StepResult(), time.monotonic()
        self._complete = False
        self._cost: list[Cost] = []

    def run(self) -> Report:
        try:
            budget = self.context.budget
            since, runs = time.monotonic(), budget.runs
            for step, so_far in zip(
                self._pipeline.steps, judge(self.context, self._pipeline), strict=False
            ):
                self._so_far = so_far
                self._cost.append(
                    Cost(step.__name__, budget.runs - runs, round(time.monotonic() - since, 3))
                )
                since, runs = time.monotonic(), budget.runs
            self._complete = True
        except OutOfTime:
            self._so_far += StepResult(warnings=[_TIME_RAN_OUT], finished=False)
            if self.context.has("cache"):
                self.context.cache.recall_flakes()
        return self.report()

    def report(self) -> Report:
        context, pipeline = self.context, self._pipeline
        known = context.calibration if context.has("calibration") else None
        counter = context.counter if context.has("counter") else None
        aside = StepResult(
            findings=counter.findings if counter else (),
            warnings=[
                *context.request.warnings,
                *(filter(None, (*known.warnings, known.why_one_job)) if known else ()),
                *(counter.warnings if counter else ()),
                *context.bench.warnings,
            ],
            notices=[*filter(None, [str(context.bench.denials)])],
        )
        result = weigh(context, aside) + self._so_far
        result += weigh(context, pipeline.conclusion(context, result))
        return Report(
            **vars(result),
            request=replace(context.request, target=counter.target) if counter else context.request,
            complete=self._complete,
            denied=tuple(context.bench.denials.unmeasured),
            tree=context.snapshot.tree,
            commit=context.snapshot.commit,
            place=known.mode.place if known else "copy",
            jobs=known.mode.jobs if known else 1,
            results_from=known.first.results.source if known else None,
            lost_results=lost_results(known.first) if known else None,
            seconds=time.monotonic() - self._began,
            cost=self._cost,
            tally=context.tally,
            reused_runs=counter.cache.reused_runs if counter else 0,
            fork_point=counter.fork_point if counter else None,
            doubt=counter.doubt if counter else None,
        )


def name_patch(context: Context, so_far: StepResult) -> StepResult:
    base, patch = context.change.base, context.change.patch
    leftovers = (
        f"In CI, what is uncommitted is no part of the change: {listing(base.ci_leftovers)}."
    )
    return StepResult(
        patch=PatchName(base.name, patch.id, patch.revert_id),
        warnings=[leftovers] if base.ci_leftovers else (),
    )


def note_later_edits(context: Context, so_far: StepResult) -> StepResult:
    if not context.bench.has_run or context.bench.tree_now() == context.snapshot.tree:
        return StepResult()
    return StepResult(
        warnings=[
            "The working tree changed during this check. The result is about the earlier state."
        ]
    )
