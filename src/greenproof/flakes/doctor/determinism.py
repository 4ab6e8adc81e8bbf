"""The determinism gate: counted runs up to the target, and the search for causes."""

from collections.abc import Callable
from dataclasses import replace

from greenproof.engine.scheduler import OutOfTime
from greenproof.flakes.causes.diagnosis import Diagnosis
from greenproof.flakes.causes.experiments import Experiments
from greenproof.flakes.causes.sweep import Sweep
from greenproof.judge.context import Context
from greenproof.judge.disagreements import caveats, joined_by_error, unexplained_flakes
from greenproof.measure.commands import repeats_for, rerun_command
from greenproof.measure.counting import Pacer, count_first_runs, count_runs
from greenproof.model.conditions import Conditions
from greenproof.model.findings import VARIED, Finding, Gate
from greenproof.model.observation import Outcome
from greenproof.model.step_result import StepResult, keeping
from greenproof.model.text import duration, plural
from greenproof.toolchains.results import to_run_them

DEFAULT_SECONDS = 300.0
_TIME_RAN_OUT = "The time for finding causes ran out. A longer --time-budget allows more."


def calibrate(context: Context, so_far: StepResult) -> StepResult:
    """The first runs, and an estimate of the rest."""
    request, jobs, pacer = context.request, context.mode.jobs, Pacer(context)
    if Gate.DETERMINISM in request.gates and pacer.wants_more():
        reused = f", {len(context.tally):,} of them made before," * bool(context.cache.reused_runs)
        estimate = duration(pacer.seconds_left(context.seconds_a_run / jobs))
        asks_more = request.dimensions or Gate.ADEQUACY in request.gates
        context.progress.note(
            f"A run takes {duration(context.seconds_a_run)}. "
            f"Up to {plural(request.target.planned_runs, 'run')}{reused} will take about "
            f"{estimate}, {jobs} at a time{'; less with forks' if request.warm else ''}."
            f"{' The other checks add to that time.' if asks_more else ''}"
        )
    if request.check.junit and context.first.results.source == "exit_code":
        said = f"The check wrote no report at {request.check.junit}: only exit codes were compared."
        return StepResult(warnings=[said])
    return StepResult()


def count(context: Context, so_far: StepResult) -> StepResult:
    count_runs(context, decided=any(f.gate is Gate.DETERMINISM for f in so_far.errors))
    return StepResult()


def conclude(context: Context, so_far: StepResult) -> StepResult:
    tally = context.tally
    if Gate.DETERMINISM not in context.request.gates and tally.flakes:
        return StepResult(
            warnings=["Runs of the check disagreed. The determinism gate would say why."]
        )
    # A date or a locale is the same in every counted run, so it explains no flake among them.
    explained = {
        finding.test
        for finding in so_far.findings
        if finding.dimension in VARIED and finding.is_fault and finding.gate is Gate.DETERMINISM
    }
    unknown = [f for f in unexplained_flakes(tally) if f.test not in explained]
    flakes = joined_by_error([_with_command(context, flake) for flake in unknown], tally)
    return StepResult(findings=flakes, warnings=[*caveats(tally), *_idle_packages(context)])


def _idle_packages(context: Context) -> list[str]:
    if not context.has("calibration"):
        return []
    results = context.first.results
    return [f"{said} {to_run_them(results)}" for said in results.idle().values()]


def _with_command(context: Context, flake: Finding) -> Finding:
    request, rate = context.request, context.tally.times_wrong(flake.test) / len(context.tally)
    command = rate and rerun_command(
        request, Conditions(seed=0), focus=flake.test, repeats=repeats_for(rate), seeds=False
    )
    hint = "" if request.dimensions else " To look for the cause, leave out --no-adversarial."
    return replace(flake, reproduce=command or None, cure=flake.cure + hint)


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
