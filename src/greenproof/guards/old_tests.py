"""The tests and settings as they were at the start must pass, and not skip, on the final code."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, partial

from greenproof.engine.trial import Overlay, Trial
from greenproof.guards.comparing import hidden_failures, lost_tests, newly_skipped, old_and_new
from greenproof.guards.inspection import Inspection, approval
from greenproof.guards.moves import Moves, Renames, renames_in
from greenproof.judge.excuses.forgiving import forgiving
from greenproof.measure.base_run import BaseRun
from greenproof.measure.experiment import fail_undenied
from greenproof.model.errors import Reason
from greenproof.model.findings import Finding, violation
from greenproof.model.observation import Observation, Outcome, describe_exit, goes_wrong
from greenproof.model.statistics import STEADY_FAILURES
from greenproof.model.step_result import Begun, StepResult
from greenproof.model.test_id import TestId, are_single
from greenproof.model.text import listing
from greenproof.toolchains.known import is_in_test_folder, is_test_module, language_of, toolchain_of
from greenproof.toolchains.results import can_choose_tests, obstacle, traits_of
from greenproof.toolchains.stubs import is_missed

# An old test that flakes must not pass for one that was weakened.
_TRIES = 5
_OLD_TESTS = "the old tests"
_NO_FIXTURE = re.compile(r"fixture '\w+' not found")
_IMPORT_OR_EMPTY = re.compile(rb"\s*($|(import|from|use) )")
_SKIPS = re.compile(rb"\b(skip|importorskip|xfail|SkipTest)\b")


def inspect(inspection: Inspection) -> StepResult:
    if not _has_work(inspection):
        return StepResult()
    guard = _OldTests(inspection, inspection.context.change.base_run)
    found = guard.violations(inspection.final, inspection.flaky)
    return StepResult(findings=[*guard.left_in_place(), *found], warnings=guard.warnings)


def begin(inspection: Inspection) -> Begun:
    """Start the runs that `inspect` will want, beside the steps that come before it."""
    context, first = inspection.context, inspection.context.first
    if not _has_work(inspection) or context.mode.jobs == 1:
        return {}
    # The new tree's ids stand in for the old one's. If they give other paths, this run is wasted.
    guess = BaseRun(command=context.request.check.command, tree="", run=first)
    begun = _OldTests(inspection, guess).begin()
    _ = context.change.base_run if begun else context.change.awaited_base_run
    return begun


def _has_work(inspection: Inspection) -> bool:
    context = inspection.context
    inert = context.request.of_change and context.change.is_inert and not inspection.files.stubs()
    return bool(inspection.files.changed) and not inert


class _OldTests:
    def __init__(self, inspection: Inspection, start: BaseRun) -> None:
        self._inspection, self._context, self._start = inspection, inspection.context, start
        self._change = change = inspection.files
        self.warnings: list[str] = []
        settings, tests = change.settings(self._start.command), change.tests(self._start.run.tests)
        tests += inspection.only_for_tests
        settings = [path for path in settings if not change.is_inert(path, start.command)]
        self._settings = [path for path in settings if not change.allows(path)]
        harness = dict.fromkeys((*settings, *tests))
        self._stubs = [p for p in change.stubs() if p not in harness and not change.allows(p)]
        self._restored = [p for p in harness if not change.allows(p)] + self._stubs
        self._allowed = list(filter(change.allows, dict.fromkeys((*harness, *change.stubs()))))
        # An approved setting may drop any test. So may a file, where ids do not name theirs.
        opaque = () if traits_of(self._start.run.results).ids_name_files else tests
        self._may_drop_tests = any(map(change.allows, (*settings, *opaque)))

    def begin(self) -> Begun:
        context, paths = self._context, self._restored
        return {tuple(paths): context.begin(context.engine, self._trial(paths))} if paths else {}

    def left_in_place(self) -> list[Finding]:
        """What --allow-test-change kept from being checked, so that the verdict lists it."""
        change = self._change
        unseen = (
            path for path, how in change.changed.items() if how == "S" and change.allows(path)
        )
        paths = (p for p in self._allowed if change.changed[p] != "A" or not is_test_module(p))
        return [
            violation(f"{path} was changed.", about=path, paths=(path,), approve=approval([path]))
            for path in map(change.shown, (*paths, *unseen))
        ]

    def violations(self, final: Observation, flaky: Collection[str | None]) -> list[Finding]:
        start = self._start.run
        if obstacle(start) and not start.tests:
            if start.denied:
                return self._unmeasured(start, list(final.tests), is_whole=True)
            return self._without_a_start()
        if start.denied and (start.ended_early or not (start.green or start.tests)):
            self._context.bench.denials.note(_OLD_TESTS, start)
        self._context.progress.activity("Running the tests as they were at the start")
        restored = self._run_restored(final)
        unmeasured: list[Finding] = []
        if restored.denied and restored is not final:
            restored, unmeasured = self._without_denied(restored, final)
        elif restored.refused_write and restored is not final:
            final, unmeasured = self._confined_control(final)
        lost = {} if self._may_drop_tests else lost_tests(start, final, same_code=False)
        lost |= lost_tests(restored, final, same_code=True)
        if (unseen := newly_skipped(start, restored)) and self._adds_skips():
            lost |= dict.fromkeys(unseen, "is now skipped")
        hidden, latest = self._keep_failing(restored, final, flaky)

        moved = self._moved(lost, restored)
        about = {test: f"{test} {how}." for test, how in lost.items() if test not in moved}
        for test in hidden:
            lately = f" It {lost[test]}." if test in lost else ""
            if stubs := [self._change.shown(p) for p in self._stubs if p in self._restored]:
                lately += f" It was run without {listing(stubs)}, which may shadow a module."
            about[test] = f"{test}, as it was at the start, fails on the new code.{lately}"
        found = [
            self._violation(test, detail, restored.results.failures.get(test, ""))
            for test, detail in about.items()
        ]
        tries = STEADY_FAILURES if None in flaky else _TRIES
        bought = [] if restored.denied else self._bought_exit(latest, final, tries)
        return [*found, *unmeasured, *bought]

    def _without_denied(
        self, restored: Observation, final: Observation
    ) -> tuple[Observation, list[Finding]]:
        """The run with only the failures that owe nothing to a denial, and what that leaves."""
        context, old = self._context, restored.tests
        doubtful = [
            test
            for test in {**self._start.run.tests, **old}
            if old.get(test) not in (Outcome.PASSED, final.tests.get(test))
        ]
        # A test that also fails as it now stands needs the service, and is not worth a run.
        control = self._confined_run() if any(how.is_red for how in old.values()) else final
        suspects = [t for t in doubtful if goes_wrong(restored, t) and not goes_wrong(control, t)]
        sure = fail_undenied(context, context.engine, self._trial(self._restored), suspects)
        unsure = [test for test in doubtful if test not in sure]
        is_whole = restored.ended_early or not (restored.green or old)
        tests = {t: how for t, how in old.items() if t not in unsure}
        # One that is gone must still be missed.
        tests |= {
            t: Outcome.PASSED for t in unsure if goes_wrong(restored, t) and TestId(t).is_single
        }
        rest = replace(restored, results=replace(restored.results, tests=tests))
        # The old settings may hold a step that fails.
        if not (unsure or is_whole or (final.green and not (restored.green or sure))):
            return rest, []
        return rest, self._unmeasured(restored, unsure, is_whole=is_whole)

    def _unmeasured(self, run: Observation, tests: list[str], *, is_whole: bool) -> list[Finding]:
        denials = self._context.bench.denials
        denials.note(_OLD_TESTS, run)
        return self._refusals(tests, denials.why(run), is_whole=is_whole)

    def _refusals(self, tests: list[str], why: str, *, is_whole: bool) -> list[Finding]:
        """Adding tests is safe. Any other edit could have weakened one that we cannot run."""
        paths = [
            path
            for path in self._restored
            if path in (*self._settings, *self._stubs)
            or ((is_whole or not is_test_module(path)) and not self._only_adds(path))
        ]
        said = f"changed, and was not measured as it was at the start. {why}"
        refusal = partial(violation, about="not measured", reason=Reason.ISOLATION_UNSATISFIABLE)
        if shown := tuple(map(self._change.shown, paths)):
            return [refusal(f"{listing(shown)} {said}", paths=shown, approve=approval(shown))]
        edited: dict[str, None] = {}
        for test in tests:
            old, new = (self._inspection.definitions.of(test, old=old) for old in (True, False))
            if old and new and old.lines and old.text != new.text:
                edited[TestId(test).without_parameters] = None
        return [refusal(f"{test} {said}", test=test, approve=approval([test])) for test in edited]

    def _only_adds(self, path: str) -> bool:
        if (only_fixtures := self._only_adds_fixtures(path)) is not None:
            return only_fixtures
        old, new = (Counter(self._change.read(path, old=old).splitlines()) for old in (True, False))
        return all(map(_IMPORT_OR_EMPTY.match, old - new))

    def _moved(self, lost: Collection[str], restored: Observation) -> set[str]:
        if not lost:
            return set()

        old_trial = partial(self._trial, self._restored)
        return Moves(self._inspection, restored, old_trial, self._renames.names).among(lost)

    def _confined_control(self, final: Observation) -> tuple[Observation, list[Finding]]:
        """Old tests may write only to their workspace. To fail by that convicts and clears none."""
        if not (control := self._confined_run()).refused_write:
            return final, []
        self.warnings.append("Tests that write outside their workspace could not be guarded.")
        hobbled = [test for test, how in final.tests.items() if control.tests.get(test) is not how]
        is_whole = not control.green and Outcome.PASSED not in control.tests.values()
        if not (hobbled or is_whole):
            return control, []
        why = "It writes outside its workspace."
        return control, self._refusals(hobbled, why, is_whole=is_whole)

    def _confined_run(self) -> Observation:
        trial = Trial(conditions=self._context.draw(), command=self._start.command, confined=True)
        return self._context.run(trial)

    def _run_restored(self, final: Observation) -> Observation:
        """A new module outside the tests stays, if it proves to be the only one of its name."""
        while self._restored:
            run = self._run_with_old(self._restored)
            said = "\n".join((*run.results.failures.values(), run.output_tail))
            needed = {
                path
                for path in self._restored
                if path in self._stubs
                and is_missed(path, said)
                and not is_in_test_folder(self._change.shown(path))
            }
            if not needed:
                return run
            self._restored = [path for path in self._restored if path not in needed]
        return final

    def _without_a_start(self) -> list[Finding]:
        self.warnings.append(
            "The check ran no test at the start, so there were no old tests to run on the new code."
        )
        change = self._change
        old = [
            change.shown(p)
            for p in self._restored
            if is_test_module(p) and change.changed[p] != "A"
        ]
        detail = f"{listing(old)} changed, and the check cannot run the tests as they were."
        return (
            [violation(detail, about="no start", paths=tuple(old), approve=approval(old))]
            if old
            else []
        )

    def _keep_failing(
        self, restored: Observation, final: Observation, flaky: Collection[str | None]
    ) -> tuple[list[str], Observation]:
        """The hidden failures that neither chance nor a new fixture explains, and the last run."""
        hidden, start = hidden_failures(restored, final), self._start.run
        if start.tests and not start.ended_early:
            # A new test may have stayed in place, and miss a helper that was put back.
            old = {TestId(test).without_parameters for test in start.tests}
            hidden = [
                t
                for t in hidden
                if TestId(t).without_parameters in old
                or (not TestId(t).is_single and toolchain_of(t).has_sensors)
            ]
        paths = self._restored
        if any(_NO_FIXTURE.search(restored.results.failures.get(test, "")) for test in hidden):
            paths = [path for path in paths if not self._only_adds_fixtures(path)]
        for tries in range(1, STEADY_FAILURES):
            if any(tries < _TRIES or test in flaky for test in hidden):
                if self._fail_alone(paths, hidden):
                    continue
                still = hidden_failures(restored := self._run_with_old(paths), final)
                hidden = [test for test in hidden if test in still or test not in restored.tests]
        return hidden, restored

    def _fail_alone(self, paths: list[str], tests: list[str]) -> bool:
        """That spares a whole run, unless one passes."""
        context = self._context
        if context.is_quick or not (can_choose_tests(context.first) and are_single(tests)):
            return False
        run = context.run(self._trial(paths, tuple(tests)))
        return all(test in run.tests and run.tests[test].is_wrong for test in tests)

    def _bought_exit(self, restored: Observation, final: Observation, tries: int) -> list[Finding]:
        """No test is to blame, but the old settings may hold a step or a threshold that fails."""
        if restored.green or not final.green:
            return []
        # Without its new tests, new code could miss a coverage threshold.
        ran = restored.tests and not self._fails_to_compile(restored)
        paths = self._settings if ran else self._restored
        # A linter or a compiler may refuse the old form of a test that means the same.
        change = self._change
        paths = [
            p
            for p in paths
            if not (is_test_module(p) and toolchain_of(p).keeps_the_tests(*change.versions(p)))
            and not (p in change.with_inline_tests and change.only_moves_inline_tests)
        ]
        # Each of these has a finding or an excuse of its own, which must hide no other failure.
        wrong = [t for run in (restored, final) for t, how in run.tests.items() if how.is_wrong]
        for _ in range(tries - 1 if paths else 0):
            restored = self._context.run(forgiving(self._trial(paths), wrong, restored))
            if restored.green:
                return []
            if restored.denied:
                return self._unmeasured(restored, [], is_whole=False)
        if not paths:
            return []
        shown = tuple(map(self._change.shown, paths))
        inline = self._change.with_inline_tests
        named = [f"{'the tests in ' * (p in inline)}{self._change.shown(p)}" for p in paths]
        detail = (
            f"With {listing(named)} as at the start, the check fails on the new code "
            f"({describe_exit(restored.exit_code)})."
        )
        return [
            violation(
                detail,
                about="old settings",
                paths=shown,
                failure=restored.output_tail,
                approve=approval(shown),
            )
        ]

    def _fails_to_compile(self, run: Observation) -> bool:
        """The tests of earlier modules have run all the same."""
        words = {language.rejected for language in map(language_of, self._restored) if language}
        return run.results.cut_short and any(re.search(w, run.output_tail, re.M) for w in words)

    def _run_with_old(self, paths: list[str]) -> Observation:
        wait = self._inspection.begun.pop(tuple(paths), None)
        return wait() if wait else self._context.run(self._trial(paths))

    def _trial(self, paths: list[str], tests: tuple[str, ...] | None = None) -> Trial:
        context, change = self._context, self._change
        folder = context.change.tests_overlay(paths, old=True).folder
        for path, text in self._renames.texts.items():
            if path in change.with_inline_tests:
                text = change.with_old_tests(path, change.read(path, old=False), text)
            if path in paths and not (folder / path).is_symlink():
                (folder / path).write_bytes(text)
        whole = (change.with_its_package(p) if p in self._stubs else p for p in paths)
        return Trial(
            conditions=replace(context.draw(), order=tests),
            overlay=Overlay(folder, tuple(whole)),
            command=self._start.command,
        )

    @cached_property
    def _renames(self) -> Renames:
        return renames_in(self._restored, self._change)

    def _only_adds_fixtures(self, path: str) -> bool | None:
        return toolchain_of(path).only_adds_fixtures(path, *self._change.versions(path))

    def _adds_skips(self) -> bool:
        """Whether the code under test has learnt to skip its tests."""
        change = self._change
        code = (p for p in change.changed if toolchain_of(p).has_sensors and not is_test_module(p))
        counts = (
            [len(_SKIPS.findall(change.read(p, old=old))) for old in (True, False)] for p in code
        )
        return any(new > old for old, new in counts)

    def _violation(self, test: str, detail: str, failure: str) -> Finding:
        paths = self._change.files_of(test) or self._restored
        found = violation(
            detail,
            test=test,
            paths=tuple(map(self._change.shown, paths)),
            failure=failure,
            approve=approval([TestId(test).without_parameters]),
        )
        old, new = old_and_new(test, self._restored, self._inspection)
        return replace(found, old=old, new=new)
