"""Does a run leave something behind that changes the next one?"""

import os
import shlex
from dataclasses import replace
from functools import partial

from greenproof.engine.trial import Reuse, Trial
from greenproof.rules.findings import Dimension, Finding, Gate
from greenproof.rules.flakes import verb
from greenproof.rules.observation import Observation, describe_exit
from greenproof.rules.shrink import shrink
from greenproof.rules.symptoms import Symptom, symptoms
from greenproof.rules.wording import listing
from greenproof.workflows.experiment import compare
from greenproof.workflows.session import Session
from greenproof.workspaces.base import TEMP_PREFIX

_SYMPTOMS_TRIED = 3
# "Reliably" is all seven rounds against none: a coin does that once in 16,000 times.
_LEVEL = 0.001


def check_idempotency(session: Session) -> None:
    """Always in the plainest mode: a sandbox forgets what a run writes to lent folders."""
    first = session.first
    report, reuse = session.report, Reuse(reset=session.request.check.reset)
    session.progress.activity("Running twice in one workspace")
    second = session.engine.run_one(
        Trial(conditions=first.conditions, reuse=reuse), session.plainest
    )
    suspects = symptoms(second, first)

    def arms() -> tuple[Trial, Trial]:
        fresh = session.fresh_trial()
        return replace(fresh, reuse=reuse), fresh

    for symptom in suspects[:_SYMPTOMS_TRIED]:
        session.progress.activity("The second run differed: finding out whether it always does")
        (split,) = compare(session, arms, [symptom.shown_by], mode=session.plainest, level=_LEVEL)
        if split.confirmed:
            finding = partial(_finding, session, first, second, symptom)
            # Stands at once, in case we are interrupted while narrowing it down.
            report.findings.append(finding(list(second.leftovers)))
            report.findings[-1] = finding(_culprits(session, second, symptom))
            return
    after_reset = ", with the reset between," if reuse.reset else ""
    report.measured[Gate.IDEMPOTENCY] = (
        f"A second run in one workspace{after_reset} "
        f"{'did not reliably differ from' if suspects else 'agreed with'} a fresh one."
    )
    if suspects:
        where = f" in {suspects[0].test}" if suspects[0].test else ""
        report.warn(f"A second run in one workspace differed{where}, but not reliably.")


def _culprits(session: Session, second: Observation, symptom: Symptom) -> list[str]:
    """The leftovers that matter; all of them where names change from run to run."""

    def spoils(kept: list[str]) -> bool:
        reuse = Reuse(keep=frozenset(kept), reset=session.request.check.reset)
        trial = Trial(conditions=second.conditions, reuse=reuse)
        return symptom.shown_by(session.engine.run_one(trial, session.plainest))

    leftovers = list(second.leftovers)
    if not leftovers or spoils([]):
        return []
    if spoils(leftovers):
        return shrink(leftovers, spoils)
    return [path for path in leftovers if not path.endswith(".pytest_cache")]


def _finding(
    session: Session, first: Observation, second: Observation, symptom: Symptom, paths: list[str]
) -> Finding:
    check = session.request.check
    workdir = session.snapshot.workdir.relative_to(session.snapshot.root)
    names = [p if p.startswith(TEMP_PREFIX) else os.path.relpath(p or ".", workdir) for p in paths]
    what = (
        verb(symptom.outcome) if symptom.test else f"differed ({describe_exit(second.exit_code)})"
    )
    left = f"the first left {listing(names)} behind" if names else "of what the first left behind"
    between = f" sh -c {shlex.quote(check.reset)};" if check.reset else ""
    run = f"sh -c {shlex.quote(check.command)}"
    goes_red = first.green and not second.green
    return Finding(
        test=symptom.test,
        dimension=Dimension.SIDE_EFFECT,
        culprits=tuple(names),
        detail=f"In a second run in the same workspace it {what}, because {left}.",
        cure=(
            "The reset does not undo this: extend it, or have the check clean up."
            if check.reset
            else "Have the check clean up or write to a temp folder of its own, or reset the "
            "workspace between runs; --reset CMD proves that a reset works."
        ),
        reproduce=f"{run} >/dev/null 2>&1;{between} {run} || exit 1" if goes_red else None,
        failure=second.results.failures.get(symptom.test or "", second.output_tail),
    )
