"""Workers that each agree with themselves, and not with each other, show no flake."""

from dataclasses import replace

from greenproof.engine.trial import Trial
from greenproof.measure.context import RunContext
from greenproof.measure.experiment import compare
from greenproof.rules.findings import Dimension, Finding
from greenproof.rules.observation import verb
from greenproof.rules.symptoms import symptoms

# Every run on one against none on the other: a coin does that once in 16,000 times.
_LEVEL = 0.001


def set_skewed_workers_aside(context: RunContext) -> bool:
    """True if that accounts for every run that disagreed."""
    first, odd_runs = context.first, context.counter.odd_runs
    if not odd_runs or first.worker in odd_runs or context.tally.flaked_plainly:
        return False
    findings = []
    for worker, odd in odd_runs.items():
        context.progress.activity(f"Runs disagreed: comparing {worker} with {first.worker}")
        symptom = symptoms(odd, first)[0]

        def arms(worker: str = worker) -> tuple[Trial, Trial]:
            trial = context.fresh_trial()
            return replace(trial, worker=worker), replace(trial, worker=first.worker)

        if not compare(context, arms, [symptom.shown_by], mode=context.mode, level=_LEVEL)[
            0
        ].confirmed:
            return False
        what = verb(symptom.outcome) if symptom.test else "ended otherwise"
        findings.append(
            Finding(
                test=symptom.test,
                dimension=Dimension.ENVIRONMENT_SKEW,
                about=worker,
                culprits=(worker, str(first.worker)),
                detail=f"It {what} in every run on {worker}, and in none on {first.worker}.",
                cure="Give the workers the same tools, packages and settings.",
                failure=odd.results.failures.get(symptom.test or "", odd.output_tail),
            )
        )
    context.counter.findings += findings
    for worker in odd_runs:
        context.bench.runner.retire(worker)
    context.counter.strike(forks_only=False)
    mode = replace(context.mode, jobs=min(context.mode.jobs, context.bench.runner.cpus()))
    context.calibration = replace(context.calibration, mode=mode)
    return True
