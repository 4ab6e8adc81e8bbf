"""Was a disagreement the check's, or the doing of our parallel copies or our sandbox?"""

from dataclasses import replace

from greenproof.engine.trial import Mode, Trial
from greenproof.rules.bounds import fisher_p
from greenproof.workflows.counting import Count
from greenproof.workflows.session import Session

# A short experiment settles a frequent collision, and a long one a rarer. Together they keep to
# a level of 0.01.
_SHORT_ROUNDS = 10
_LONG_ROUNDS = (12, 300)
_LONG_SECONDS = 30
_LEVEL = 0.005


def is_our_doing(session: Session, count: Count) -> bool:
    """If so, the runs made in this mode are struck out, and the session steps down from it."""
    tally, engine = count.tally, session.engine
    if tally.flaked_plainly or session.mode == session.plainest:
        return False
    session.progress.activity("Runs disagreed: making sure that greenproof is not the cause")
    reference = next(run.fingerprint for run in tally.runs if run.plain)
    odd = next(run for run in tally.runs if run.fingerprint != reference)
    if engine.run_one(Trial(conditions=odd.conditions), session.plainest).fingerprint != reference:
        return False

    affordable = int(_LONG_SECONDS / (2 * session.seconds_a_run))
    for rounds in (_SHORT_ROUNDS, min(max(affordable, _LONG_ROUNDS[0]), _LONG_ROUNDS[1])):
        hits, runs = 0, rounds * session.mode.jobs
        for _ in range(rounds):
            plain = engine.run_one(session.fresh_trial(), session.plainest)
            count.offer(plain)
            if plain.fingerprint != reference:
                return False
            # Started together, which is when copies collide.
            batch = [session.fresh_trial() for _ in range(session.mode.jobs)]
            hits += sum(run.fingerprint != reference for _, run in engine.run(batch, session.mode))
        if fisher_p(hits, runs, 0, rounds) <= _LEVEL:
            _step_down(session, f"{hits} of {runs} runs, against none of {rounds} plain ones")
            tally.keep(lambda run: run.plain)
            return True
    # Too rare to pin on us. To drop it would be to trust a check that we saw fail.
    session.report.warn(
        f"Runs disagreed only {_describe(session.mode)}, too rarely to tell whether that is the "
        "cause. `--jobs 1 --isolation copy` rules it out."
    )
    return False


def _step_down(session: Session, evidence: str) -> None:
    mode = session.mode
    session.report.warn(
        f"The check disagreed with itself only {_describe(mode)} ({evidence}). "
        "Those runs were not counted."
    )
    session.use(replace(mode, jobs=1) if mode.jobs > 1 else session.plainest)


def _describe(mode: Mode) -> str:
    return "while copies ran at once" if mode.jobs > 1 else "in the sandbox"
