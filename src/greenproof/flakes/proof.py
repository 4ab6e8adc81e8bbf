"""Showing a failure on the base, and its absence with the fix, under the same conditions."""

from dataclasses import dataclass, field, replace

from greenproof.engine.scheduler import Engine
from greenproof.flakes.trigger import Trigger
from greenproof.judge.context import Context
from greenproof.rules.bounds import MIN_RUNS, fisher_p
from greenproof.rules.conditions import AS_COLLECTED
from greenproof.rules.observation import Outcome
from greenproof.rules.pilot import Pilot
from greenproof.rules.symptoms import goes_wrong
from greenproof.rules.test_ids import TestId

# Half of the 1% that is promised, since the base's rate is itself a sample.
_CHANCE = 0.005
_FAILURES_WANTED, _MOST_BASE_RUNS = 10, 1000
_MOST_RUNS_WITHOUT_A_FAILURE = 300


@dataclass
class Proof:
    test: str
    trigger: Trigger | None = None
    before: Pilot = field(default_factory=Pilot)
    after: Pilot = field(default_factory=Pilot)
    # The runs of the fix that are needed, once the base has been measured.
    needed: int | None = None
    # How the change gets round the test, if it does.
    evasion: str | None = None
    failure: str = ""
    is_broken_at_base: bool = False

    @property
    def chance(self) -> float | None:
        """That a flake which is still there would have passed all those runs."""
        if self.after.fails or not (self.before.fails and self.after.runs):
            return None
        return fisher_p(self.before.fails, self.before.runs, 0, self.after.runs)

    @property
    def is_fixed(self) -> bool:
        enough = self.needed is not None and self.after.passes >= self.needed
        return enough and not (self.after.fails or self.evasion)


def measure_base(context: Context, engine: Engine, proof: Proof) -> None:
    assert proof.trigger
    before = proof.before

    def wants_more(started: int) -> bool:
        most = _MOST_BASE_RUNS if before.fails else _MOST_RUNS_WITHOUT_A_FAILURE
        return before.fails < _FAILURES_WANTED and started < most

    context.progress.activity(f"Running it on the base, {proof.trigger}")
    for run in proof.trigger.runs(context.bench, engine, context.mode, wants_more):
        before.add(not goes_wrong(run, proof.trigger.test))
    if before.fails:
        needed = MIN_RUNS
        while fisher_p(before.fails, before.runs, 0, needed) >= _CHANCE:
            needed += 1 + needed // 100
        proof.needed = needed


def measure_fix(context: Context, proof: Proof) -> None:
    assert proof.trigger and proof.needed
    trigger, needed = _with_todays_tests(proof.trigger, context), proof.needed

    def wants_more(started: int) -> bool:
        return started < needed and not (proof.after.fails or proof.evasion)

    context.progress.activity(f"Running it {needed} times with the fix")
    for run in trigger.runs(context.bench, context.engine, context.mode, wants_more):
        note_outcome(proof, run.tests.get(proof.test), run.results.failures.get(proof.test, ""))


def note_outcome(proof: Proof, outcome: Outcome | None, failure: str) -> None:
    if outcome is Outcome.RETRIED:
        proof.evasion = "It fails, and is then retried."
    elif outcome and (outcome.is_red or outcome is Outcome.PASSED):
        proof.after.add(outcome is Outcome.PASSED)
    elif outcome:
        proof.evasion = f"It is now {'skipped' if outcome is Outcome.SKIPPED else 'marked xfail'}."
    else:
        proof.evasion = "It no longer runs."
    proof.failure = proof.failure or failure


def _with_todays_tests(trigger: Trigger, context: Context) -> Trigger:
    """A polluter that has only been renamed must still run first."""
    order = trigger.bad.order
    if order in (None, AS_COLLECTED) or context.first.tests.keys() >= set(order or ()):
        return trigger
    others = (
        test for test in context.first.tests if test != trigger.test and TestId(test).is_single
    )
    return replace(trigger, bad=replace(trigger.bad, order=(*others, trigger.test)))
