"""New tests on the old code: does each fail without the change, and did it run at all?"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from greenproof.engine.trial import Trial
from greenproof.judge.context import Context
from greenproof.model.findings import Dimension, Finding, Severity
from greenproof.model.observation import Observation, Outcome
from greenproof.model.proof import Before, NewTest, Proof
from greenproof.model.step_result import StepResult
from greenproof.model.test_id import TestId, are_single, by_file
from greenproof.proof.behaviour.comparison import Comparison
from greenproof.toolchains.known import (
    is_doc,
    is_test_module,
    toolchain_of,
)
from greenproof.toolchains.results import can_choose_tests, to_run_them, traits_of

_CHOOSING = re.compile(r"(^|\s)(-k|--deselect|--ignore)|::")


def try_new_tests(context: Context, so_far: StepResult) -> StepResult:
    change, first = context.change, context.first
    edited = change.files_with_edited_tests
    if not (edited and first.tests) or first.ended_early:
        return StepResult()
    unrun = [found for path in edited for found in _never_ran(context, path)]
    unrun += _of_idle_packages(context)
    tests = [NewTest(str(found.test), Before.NEVER_RAN) for found in unrun]
    if context.request.mutants and not so_far.errors:
        tests += _on_the_old_code(context, edited)
    return StepResult(findings=unrun, proof=Proof(tests))


def _on_the_old_code(context: Context, edited: list[str]) -> list[NewTest]:
    change = context.change
    same = {file.path for file in change.code.touched if file.keeps_its_code}
    if all(p in change.of_tests or p in same or is_doc(change.shown(p)) for p in change.files):
        return []
    tests, overlay = _new_or_edited(context, edited), change.new_tests
    known = Comparison.of(context).old_run
    found = {t: how for t in tests if known and t in known.tests and (how := _before(t, known))}
    # A file that cannot be imported may keep the runner from starting any other.
    while rest := tuple(test for test in tests if test not in found):
        context.progress.activity("Running the new tests without the change")
        order = rest if can_choose_tests(context.first) else None
        trial = Trial(conditions=replace(context.draw(), order=order), overlay=overlay)
        run = change.base_engine.run_one(trial, context.mode)
        learnt = {test: before for test in rest if (before := _before(test, run))}
        found |= learnt
        if run.denied and len(learnt) < len(rest):
            context.bench.denials.note("the new tests on the old code", run)
        if not (learnt and order and run.ended_early):
            break
    return [NewTest(test, found[test]) for test in tests if test in found]


def _before(test: str, run: Observation) -> Before | None:
    """A file that cannot be imported or built is red for all its tests."""
    how = run.tests.get(test) or run.tests.get(TestId(test).file)
    if how is Outcome.PASSED:
        return Before.PASSES
    is_red = how.is_red if how else not (run.green or run.tests)
    return Before.FAILS if is_red and not (run.denied or run.refused_write) else None


def _new_or_edited(context: Context, edited: list[str]) -> tuple[str, ...]:
    change, first, start = context.change, context.first, context.change.base_run.run

    def is_new(test: TestId) -> bool:
        if not traits_of(first.results).ids_name_files:
            return test.text not in start.tests and not start.ended_early
        paths = [path for path in edited if test.is_in(path)]
        is_edited = any(change.is_edited(test, path) for path in paths)
        return is_edited or bool(paths and test.text not in start.tests and not start.ended_early)

    passed = (test for test, how in first.tests.items() if how is Outcome.PASSED)
    return tuple(test for test in passed if is_new(TestId(test)))


def _never_ran(context: Context, path: str) -> Iterator[Finding]:
    change, toolchain = context.change, toolchain_of(path)
    old, new = (toolchain.declared_tests(change.read(path, old=old)) for old in (True, False))
    shown = change.shown(path)
    known, times_before = {test.code for test in old}, Counter(test.name for test in old)
    times, last = Counter(test.name for test in new), {test.name: test for test in new}
    collected = {TestId(test).function for test in context.first.tests}
    for test in new:
        if test.code != last[test.name].code and times[test.name] > times_before[test.name]:
            why = f"the one at line {last[test.name].line} has the same name, and replaces it"
            cure = "Give it a name of its own."
        elif (
            test.code not in known
            and not times_before[test.name]
            and test.name.rpartition("::")[2] not in collected
            and _should_be_collected(context, path)
        ):
            why, cure = "the check does not collect it", "Name and place it as the other tests are."
        else:
            continue
        yield Finding(
            dimension=Dimension.COVERAGE,
            test=f"{shown}::{test.name}",
            severity=_severity(context),
            culprits=(f"{shown}:{test.line}",),
            detail=f"The test at {shown}:{test.line} never runs: {why}.",
            cure=cure,
        )


def _of_idle_packages(context: Context) -> Iterator[Finding]:
    """A package that was idle before is meant to be. The guards speak for tests that once ran."""
    results = context.first.results
    for package, tests in by_file(results.never_ran).items():
        start = context.change.base_run.run
        if package in start.results.idle() or start.tests.get(package) is Outcome.ERROR:
            continue
        for test in (test for test in tests if test not in start.tests):
            yield Finding(
                dimension=Dimension.COVERAGE,
                test=test,
                severity=_severity(context),
                detail=f"The test never runs: {package} passes without running any.",
                cure=to_run_them(results),
            )


def _severity(context: Context) -> Severity:
    return Severity.WARNING if context.request.adequacy == "advisory" else Severity.ERROR


def _should_be_collected(context: Context, path: str) -> bool:
    """A check may well leave out a folder that has older tests, or what its settings name."""
    first, file = context.first, PurePosixPath(path)
    chooses = first.results.is_filtered or _CHOOSING.search(context.request.check.command)
    if chooses or not traits_of(first.results).ids_name_files:
        return False
    if own := [test for test in first.tests if TestId(test).is_in(path)]:
        return are_single(own)
    snapshot, collected = context.snapshot, list(map(TestId, by_file(first.tests)))
    old = (other for other in snapshot.files if context.change.files.get(other) != "A")
    beside = [
        other
        for other in old
        if PurePosixPath(other).parent == file.parent
        and toolchain_of(other) is toolchain_of(path)
        and is_test_module(other)
    ]
    if not all(any(test.is_in(other) for test in collected) for other in beside):
        return False
    folder = PurePosixPath(context.change.shown(path)).parent
    is_of_its_kind = any(toolchain_of(test.file) is toolchain_of(path) for test in collected)
    names = [file.stem, *(() if beside else folder.parts[-1:])]
    words = (word for name in names for word in ("-e", name))
    elsewhere = ("--", ":/", f":(top,exclude,literal){path}")
    named = snapshot.git.attempt("grep", "-qIF", *words, snapshot.tree, *elsewhere)
    return is_of_its_kind and ".." not in folder.parts and named.returncode != 0
