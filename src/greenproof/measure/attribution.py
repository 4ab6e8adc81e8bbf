"""Was a disagreement the check's, or the doing of our copies, sandbox, forks or workers?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from greenproof.engine.trial import Mode, Trial
from greenproof.measure.context import RunContext
from greenproof.measure.experiment import compare
from greenproof.model.findings import Dimension, Finding
from greenproof.model.observation import symptoms, verb
from greenproof.model.statistics import fisher_p

# A short experiment settles a frequent collision, and a long one a rarer. Together they keep to
# a level of 0.01.
_SHORT_ROUNDS = 10
_LONG_ROUNDS = (12, 300)
_LONG_SECONDS = 30
_LEVEL = 0.005
_FORKS_A_ROUND = 5
# A new server, with a new hash seed, costs about as much as 40 forks.
_FORKS_A_START = 1000
# Every run on one against none on the other: a coin does that once in 16,000 times.
_SKEW_LEVEL = 0.001


@dataclass(frozen=True)
class Suspicion:
    """Runs in some mode disagreed `hits` times in `runs`, and plain ones never."""

    hits: int
    runs: int
    plain_runs: int

    @property
    def confirmed(self) -> bool:
        return fisher_p(self.hits, self.runs, 0, self.plain_runs) <= _LEVEL

    def __str__(self) -> str:
        return f"{self.hits} of {self.runs} runs, against none of {self.plain_runs} plain ones"


def suspect_mode(context: RunContext, mode: Mode) -> Suspicion | None:
    """None when a plain run disagrees too, so that the flake is the check's own."""
    tally, engine = context.tally, context.engine
    if tally.flaked_plainly or mode == context.reference_mode:
        return None
    context.progress.activity("Runs disagreed: making sure that greenproof is not the cause")
    reference = context.first.fingerprint
    odd = next(run for run in tally.runs if run.fingerprint != reference)
    if (
        engine.run_one(
            Trial(conditions=odd.conditions, worker=odd.worker), context.reference_mode
        ).fingerprint
        != reference
    ):
        return None

    trials = endless_trials(context, mode)
    batch = mode.jobs * (_FORKS_A_ROUND if mode.fork else 1)
    affordable = int(_LONG_SECONDS / (2 * context.seconds_a_run))
    for rounds in (_SHORT_ROUNDS, min(max(affordable, _LONG_ROUNDS[0]), _LONG_ROUNDS[1])):
        hits = 0
        for _ in range(rounds):
            plain = engine.run_one(
                replace(context.fresh_trial(), worker=odd.worker), context.reference_mode
            )
            context.counter.offer(plain)
            if plain.fingerprint != reference:
                return None
            # Started together, which is when copies collide.
            runs = engine.run(islice(trials, batch), mode)
            hits += sum(run.fingerprint != reference for _, run in runs)
        suspicion = Suspicion(hits, rounds * batch, rounds)
        if suspicion.confirmed:
            break
    return suspicion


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

        if not compare(context, arms, [symptom.shown_by], mode=context.mode, level=_SKEW_LEVEL)[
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


def endless_trials(context: RunContext, mode: Mode) -> Iterator[Trial]:
    """Forks come in blocks that share a start, and so its hash seed."""
    while not mode.fork:
        yield context.fresh_trial()
    while True:
        start = context.chance.getrandbits(62)
        for _ in range(_FORKS_A_START * mode.jobs):
            yield Trial(conditions=context.draw(), start=start)
