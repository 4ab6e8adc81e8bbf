"""Was a disagreement the check's, or the doing of our parallel copies, sandbox or forks?"""

from dataclasses import dataclass, replace
from itertools import islice

from greenproof.engine.trial import Mode, Trial
from greenproof.measure.context import RunContext
from greenproof.measure.pacing import endless_trials
from greenproof.rules.bounds import fisher_p

# A short experiment settles a frequent collision, and a long one a rarer. Together they keep to
# a level of 0.01.
_SHORT_ROUNDS = 10
_LONG_ROUNDS = (12, 300)
_LONG_SECONDS = 30
_LEVEL = 0.005
_FORKS_A_ROUND = 5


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
