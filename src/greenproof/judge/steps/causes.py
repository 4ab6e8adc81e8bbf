"""Perturbing the check, and naming the causes of its flakes, within a time of their own."""

from collections.abc import Callable
from dataclasses import replace

from greenproof.causes.diagnosis import Diagnosis
from greenproof.causes.experiments import Experiments
from greenproof.causes.sweep import Sweep
from greenproof.engine.scheduler import OutOfTime
from greenproof.judge.context import Context
from greenproof.measure.counting import count_first_runs
from greenproof.measure.pacing import Pacer
from greenproof.rules.observation import Outcome
from greenproof.rules.step_result import StepResult, keeping

DEFAULT_SECONDS = 300.0
_TIME_RAN_OUT = "The time for finding causes ran out. A longer --time-budget allows more."


def perturb(context: Context, so_far: StepResult) -> StepResult:
    wanted, tally = context.request.dimensions, context.tally

    def sweep(known: StepResult) -> StepResult:
        outcomes = (o for variant, _ in tally.seen() for o in tally.outcomes(variant).values())
        if not tally.passes and Outcome.PASSED not in outcomes:
            return StepResult(not_applied=dict.fromkeys(wanted, "Nothing passes that could break."))
        experiments = Experiments(context)
        sweep = Sweep(experiments, diagnosis := Diagnosis(experiments, known.findings))
        # What is left of a budget for the whole command must also serve the count.
        result = in_time(
            context, sweep.run, sweep.result, 0.6 if Pacer(context).wants_more() else 1
        )
        return replace(result, unexplained=diagnosis.is_unfinished)

    count_first_runs(context)
    return context.cache.once(f"perturbation {sorted(map(str, wanted))}", sweep)


def explain_flakes(context: Context, so_far: StepResult) -> StepResult:
    def explain(known: StepResult) -> StepResult:
        diagnosis = Diagnosis(Experiments(context), (so_far + known).findings)
        return in_time(context, diagnosis.explain_counted_flakes, diagnosis.result, 1)

    if not context.tally.flakes:
        return StepResult()
    asked = sorted(map(str, context.request.dimensions))
    return context.cache.once(f"causes {asked} {context.tally.flaky_tests()!a}", explain)


def in_time(
    context: Context, work: Callable[[], None], result: Callable[[], StepResult], share: float
) -> StepResult:
    with keeping(result), context.budget.portion("causes", DEFAULT_SECONDS, share=share):
        try:
            work()
        except OutOfTime:
            return result() + StepResult(warnings=[_TIME_RAN_OUT], finished=False)
    return result()
