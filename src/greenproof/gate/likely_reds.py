"""Trying the tests that an edit is likeliest to have broken, before the whole check."""

import re
from collections.abc import Iterator
from dataclasses import replace

from greenproof.engine.trial import Trial
from greenproof.gate.recent import Recent, read_recent, write_recent
from greenproof.judge.context import Context
from greenproof.judge.disagreements import red
from greenproof.measure.affected import edited_tests, fitting, named_after, spread
from greenproof.model.observation import Outcome
from greenproof.model.step_result import StepResult
from greenproof.model.test_id import TestId, by_file
from greenproof.toolchains.known import is_doc
from greenproof.toolchains.results import can_choose_tests, choosable

# Below this, a whole run is about as quick as a part of it.
_SECONDS_WORTH_IT = 3.0
_SHARE_OF_A_RUN = 0.08
_FAILED = (Outcome.FAILED, Outcome.ERROR)
_TESTS_KEPT_A_FUNCTION, _FUNCTIONS_KEPT = 50, 200


def try_likely_reds(context: Context, so_far: StepResult) -> StepResult:
    """A red counts only if it comes again, and the test passes alone at the base."""
    recent = read_recent(context.request.workdir, context.request.check.command)
    if recent.seconds < _SECONDS_WORTH_IT or not (tests := _likeliest(context, recent)):
        return StepResult()
    context.progress.activity("Running the tests nearest to the change")
    context.bench.expect(recent.seconds)
    engine, mode = context.engine, context.bench.reference_mode
    trial = Trial(conditions=replace(context.draw(), order=tests), stops_at_failure=True)
    run = engine.run_one(trial, mode)
    if not (failed := tuple(test for test in tests if run.tests.get(test) in _FAILED)):
        return StepResult()
    again = Trial(conditions=replace(context.draw(), order=failed))
    now, before = (
        engine.run_one(again, mode).tests,
        context.change.engine_before.run_one(again, mode).tests,
    )
    broken = [t for t in failed if now.get(t) in _FAILED and before.get(t) is Outcome.PASSED]
    if broken:
        write_recent(context.request.workdir, replace(recent, failed=broken))
    return StepResult(
        findings=[red(t, run.results.failures.get(t, ""), (False, False)) for t in broken]
    )


def remember_tests(context: Context, so_far: StepResult) -> StepResult:
    first, request = context.first, context.request
    if context.is_quick or first.ended_early or not can_choose_tests(first):
        return StepResult()
    recent = read_recent(request.workdir, request.check.command)
    recent.seconds = round(first.seconds, 3)
    recent.tests = {test: round(first.results.seconds_of(test), 4) for test in choosable(first)}
    recent.failed = [t for t, how in first.tests.items() if how.is_red and TestId(t).is_single]
    for source in context.change.code.touched if first.reach else ():
        assert first.reach
        for name, body in source.edited.items():
            tests = sorted(first.reach.tests_of(source.path, body), key=first.results.seconds_of)
            recent.reach.pop(key := f"{source.path}::{name}", None)
            recent.reach[key] = spread(tests)[:_TESTS_KEPT_A_FUNCTION]
    recent.reach = dict(list(recent.reach.items())[-_FUNCTIONS_KEPT:])
    write_recent(request.workdir, recent)
    return StepResult()


def _likeliest(context: Context, recent: Recent) -> tuple[str, ...]:
    if all(map(is_doc, context.change.files)):
        return ()
    known = dict.fromkeys(t for t in recent.failed if t not in recent.red_on_base) | recent.tests
    flaky = context.request.excuses.flaky_tests(known)
    near = [test for test in dict.fromkeys(_near(context, recent)) if test in known]
    # What no test names is deep in the code, where any test may reach it.
    chosen = fitting(near or spread(recent.tests), recent.tests, _SHARE_OF_A_RUN * recent.seconds)
    return tuple(test for test in chosen or near[:1] if test not in flaky)


def _near(context: Context, recent: Recent) -> Iterator[str]:
    change, by_module = context.change, by_file(spread(recent.tests))
    edited = [(source.path, name) for source in change.code.touched for name in source.edited]
    names = {name.rpartition(".")[2].strip("_") for _, name in edited} - {"", "init"}
    yield from recent.failed
    yield from edited_tests(change, recent.tests)
    for path, name in edited:
        yield from recent.reach.get(f"{path}::{name}", ())
    namesakes = [test for path in change.files for test in named_after(path, by_module)]
    if names:
        words = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, names))})(?![^\W_])")
        yield from filter(words.search, (*namesakes, *recent.tests))
        for module, tests in by_module.items():
            yield from _that_mention(context, module, tests, words)
    yield from namesakes


def _that_mention(
    context: Context, module: str, tests: list[str], words: re.Pattern[str]
) -> Iterator[str]:
    file = context.request.workdir / module
    text = file.read_text(errors="replace") if file.is_file() else ""
    parts = re.split(r"\bdef (test\w*)", text) if words.search(text) else []
    mentioning = {
        name for name, body in zip(parts[1::2], parts[2::2], strict=True) if words.search(body)
    }
    for test in tests if parts else ():
        if len(parts) == 1 or TestId(test).function in mentioning:
            yield test
