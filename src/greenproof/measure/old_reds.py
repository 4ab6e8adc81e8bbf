"""Which red tests were red before the change."""

from collections.abc import Collection
from dataclasses import replace

from greenproof.engine.trial import Trial
from greenproof.frameworks.reader import can_choose_tests
from greenproof.judge.context import Context
from greenproof.measure.confinement import fail_undenied
from greenproof.rules.observation import Observation, Outcome
from greenproof.store.recent import read_recent, write_recent


def red_on_base(context: Context, tests: Collection[str]) -> set[str]:
    """Those that fail there twice: once in a whole run, since a test may fail only when alone."""
    change, workdir = context.change, context.request.workdir
    if change.before.tree == context.snapshot.tree:
        return set(tests)

    def still_red(order: tuple[str, ...] | None) -> set[str]:
        trial = Trial(conditions=replace(context.draw(), order=order))
        run = change.engine_before.run_one(trial, context.mode)
        reds = _reds(run).intersection(tests)
        if run.denied:
            reds = fail_undenied(context, change.engine_before, trial, sorted(reds))
            if any(run.tests.get(test) is not Outcome.PASSED for test in {*tests} - reds):
                context.bench.denials.note("whether the red tests were red before", run)
        return reds

    context.progress.activity(f"Running the red tests at {change.before.name}")
    alone = tuple(tests) if can_choose_tests(context.first) else None
    if not (found := still_red(alone)):
        return found
    recent = read_recent(workdir, context.request.check.command)
    if recent.base != change.before.tree or not found <= set(recent.red_on_base):
        recent.base, recent.red_on_base = change.before.tree, sorted(still_red(None))
        write_recent(workdir, recent)
    return found.intersection(recent.red_on_base)


def _reds(run: Observation) -> set[str]:
    # Old code may write only to its workspace, and may have failed by that alone.
    return {test for test, how in run.tests.items() if how.is_red and not run.refused_write}
