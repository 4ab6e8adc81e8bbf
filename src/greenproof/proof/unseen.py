"""Functions that no test seems to run: is that so, and was it so before the change?"""

from dataclasses import replace

from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import Trial
from greenproof.judge.context import Context
from greenproof.model.observation import Outcome
from greenproof.proof.canaries import Canary, edits, never_run
from greenproof.proof.coverage import Covered
from greenproof.toolchains.mutants import emptied
from greenproof.toolchains.source import Function

_MOST_UNSEEN = 20
# In changed lines.
_SMALL_EDIT = 4


def _is_felt(context: Context, engine: Engine, texts: tuple[tuple[str, bytes], ...]) -> bool | None:
    """Whether a test that passes on the engine's tree fails with these files in it.

    None: none does, but not all could run.
    """
    trial = Trial(conditions=context.first.conditions, edits=texts, confined=True)
    run = engine.run_one(trial, context.mode)
    red = {test for test, how in run.tests.items() if how.is_red} - {*context.tally.flaky_tests()}
    control = engine.run_one(replace(trial, edits=()), context.mode).tests if red else {}
    if any(control.get(test) is Outcome.PASSED for test in red):
        return True
    is_hindered = not run.green and (run.denied or run.refused_write or run.ended_early)
    return None if is_hindered or not run.tests else False


def untested_before(context: Context, files: list[Covered]) -> set[tuple[str, str]]:
    """The paths and names of functions that no test runs, nor did at the base, and that the
    change hardly touches. Their lack of a test is not its doing."""
    found, texts = set[tuple[str, str]](), []
    for covered in files:
        source, old = covered.source, covered.source.old
        small = {
            function.name
            for function in never_run(covered)
            if len(source.lines.intersection(function.lines)) <= _SMALL_EDIT
        }
        before = [function for function in old.outermost if function.name in small]
        found |= {(source.path, function.name) for function in before}
        if bodies := [mutant for function in before if (mutant := emptied(old, function))]:
            texts.append((source.path, old.edited((m.start, m.end, m.after) for m in bodies)))
    if not (context.first.tests and texts):
        return set()
    return found if _is_felt(context, context.change.base_engine, tuple(texts)) is False else set()


def why_not_run(context: Context, covered: Covered, function: Function) -> str | None:
    """A reason that no test of this check should be expected to remove."""
    source, toolchain = covered.source, covered.source.toolchain
    if function.lines[0] not in covered.ran and toolchain.is_for_elsewhere(
        source.new.node_of(function)
    ):
        return "it is for another platform or version"
    if not covered.ran and toolchain.is_a_tool(source.path, source.new, context.snapshot.files):
        return "it is in a script outside the packages"
    return None


def with_unseen_runs(context: Context, files: list[Covered]) -> list[Covered]:
    """No coverage tool sees a function that is compiled, or sent elsewhere as text. So before we
    say that no test runs it, we empty it: if a test then fails, one does."""
    unseen = [
        (Canary(covered, mutant), function)
        for covered in files
        for function in never_run(covered)
        if (mutant := emptied(covered.source.new, function))
    ]

    def is_felt(*canaries: Canary) -> bool:
        return bool(_is_felt(context, context.engine, edits(canaries)))

    # Most often none is run, which one run with them all shows.
    if not (unseen and context.first.tests and is_felt(*(canary for canary, _ in unseen))):
        return files
    by_path = {covered.source.path: covered for covered in files}
    for canary, function in unseen[:_MOST_UNSEEN]:
        if len(unseen) == 1 or is_felt(canary):
            was, lines = by_path[canary.covered.source.path], set(function.lines)
            now = replace(was, uncovered=was.uncovered - lines, ran={*was.ran, *lines})
            by_path[was.source.path] = now
    return list(by_path.values())
