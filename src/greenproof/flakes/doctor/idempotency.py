"""Does a run leave something behind that changes the next one?"""

import os
import shlex
from dataclasses import replace
from functools import partial

from greenproof.engine.trial import Reuse, Trial
from greenproof.engine.workspaces.base import TEMP_PREFIX
from greenproof.judge.context import Context
from greenproof.measure.experiment import compare, shrink
from greenproof.model.findings import Dimension, Finding, Gate
from greenproof.model.observation import Observation, Symptom, describe_exit, symptoms, verb
from greenproof.model.step_result import StepResult, keeping
from greenproof.model.text import listing

_SYMPTOMS_TRIED = 3
# "Reliably" is all seven rounds against none: a coin does that once in 16,000 times.
_LEVEL = 0.001


def check_idempotency(context: Context, so_far: StepResult) -> StepResult:
    name = f"idempotency {context.request.check.reset!a}"
    return context.cache.once(name, lambda _: _run_twice(context))


def _run_twice(context: Context) -> StepResult:
    first, reuse = context.first, Reuse(reset=context.request.check.reset)
    context.progress.activity("Running twice in one workspace")
    second = context.engine.run_one(
        Trial(conditions=first.conditions, reuse=reuse), context.reference_mode
    )
    suspects = symptoms(second, first)

    def arms() -> tuple[Trial, Trial]:
        fresh = context.fresh_trial()
        return replace(fresh, reuse=reuse), fresh

    for symptom in suspects[:_SYMPTOMS_TRIED]:
        context.progress.activity("The second run differed: finding out whether it always does")
        (split,) = compare(
            context, arms, [symptom.shown_by], mode=context.reference_mode, level=_LEVEL
        )
        if split.confirmed:
            with keeping(partial(_found, context, second, symptom, list(second.leftovers))):
                return _found(context, second, symptom, _culprits(context, second, symptom))
    after_reset = ", with the reset between," if reuse.reset else ""
    agreed = "did not reliably differ from" if suspects else "agreed with"
    where = [f" in {suspect.test}" if suspect.test else "" for suspect in suspects[:1]]
    return StepResult(
        measured={
            Gate.IDEMPOTENCY: f"A second run in one workspace{after_reset} {agreed} a fresh one."
        },
        warnings=[f"A second run in one workspace differed{at}, but not reliably." for at in where],
    )


def _culprits(context: Context, second: Observation, symptom: Symptom) -> list[str]:
    """The leftovers that matter; all of them where names change from run to run."""

    def spoils(kept: list[str]) -> bool:
        reuse = Reuse(keep=frozenset(kept), reset=context.request.check.reset)
        trial = Trial(conditions=second.conditions, reuse=reuse)
        return symptom.shown_by(context.engine.run_one(trial, context.reference_mode))

    leftovers = list(second.leftovers)
    if not leftovers or spoils([]):
        return []
    if spoils(leftovers):
        return shrink(leftovers, spoils)
    return [path for path in leftovers if not path.endswith(".pytest_cache")]


def _found(context: Context, second: Observation, symptom: Symptom, paths: list[str]) -> StepResult:
    check = context.request.check
    workdir = context.snapshot.workdir.relative_to(context.snapshot.root)
    names = [p if p.startswith(TEMP_PREFIX) else os.path.relpath(p or ".", workdir) for p in paths]
    what = (
        verb(symptom.outcome) if symptom.test else f"differed ({describe_exit(second.exit_code)})"
    )
    left = f"the first left {listing(names)} behind" if names else "of what the first left behind"
    between = f" sh -c {shlex.quote(check.reset)};" if check.reset else ""
    run = f"sh -c {shlex.quote(check.command)}"
    goes_red = context.first.green and not second.green
    finding = Finding(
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
    return StepResult(findings=[finding])
