"""The adequacy gate: every changed line runs, and in each changed function a mutant is noticed."""

from collections import Counter
from dataclasses import replace

from greenproof.engine.scheduler import OutOfTime
from greenproof.engine.trial import Trial
from greenproof.judge.context import Context
from greenproof.judge.excuses import baseline, quarantine
from greenproof.judge.policy import CONFIG_NAMES, Strictness
from greenproof.measure.changed_code import ChangedCode
from greenproof.measure.counting import count_first_runs
from greenproof.model.findings import Dimension, Finding, Gate, Severity
from greenproof.model.observation import Outcome
from greenproof.model.request import matcher
from greenproof.model.step_result import StepResult
from greenproof.model.text import line_ranges, listing, plural
from greenproof.proof.canaries import (
    Canary,
    Scope,
    does_the_same,
    in_the_same_functions,
    never_run,
    plan_canaries,
    without_bodies,
)
from greenproof.proof.coverage import Covered, measure_coverage
from greenproof.proof.kills import Fate, fate, is_denied
from greenproof.proof.mutant_runner import MutantRunner
from greenproof.proof.summary import adequacy_of
from greenproof.proof.unseen import untested_before, why_not_run, with_unseen_runs
from greenproof.toolchains.known import is_doc
from greenproof.toolchains.python import PYTHON

DEFAULT_SECONDS = 600.0
_OWN_FILES = (baseline.NAME, quarantine.NAME, *CONFIG_NAMES)


class Assessment:
    def __init__(self, context: Context) -> None:
        self._context, self._base = context, context.base
        self._strictness = context.request.adequacy
        self._code = code = context.change.code if context.base else ChangedCode([], [], [])
        self._is_exempt = matcher(context.request.exempt)
        changes = map(Covered, code.files)
        self._changes = [change for change in changes if not self._is_exempt(self._shown(change))]
        # Mutants of the changed lines; the changed functions emptied; mutants of their old lines.
        self._canaries: list[Canary] = []
        self._emptied: list[Canary] = []
        self._old: list[Canary] = []
        self._findings: list[Finding] = []
        self._untested_before: set[tuple[str, str]] = set()
        self._out_of_time = False
        # What could not be measured. Any of them keeps the gate from passing.
        self._gaps = list(self._code.gaps)
        # Likewise, but no fault of the tests, so that no policy blocks on them.
        self._untried: list[str] = []
        self._warnings: list[str] = []

    def make(self) -> StepResult:
        others = (path for path in self._code.others if path not in _OWN_FILES and not is_doc(path))
        if rest := [path for path in others if not self._is_exempt(path)]:
            self._warnings.append(
                f"Adequacy did not measure {listing(rest)}: it does not know them as source code."
            )
        try:
            if self._changes or self._context.request.mutate_command:
                with self._context.budget.portion("adequacy", DEFAULT_SECONDS):
                    self._measure()
        except OutOfTime:
            self._gaps.append("the time ran out")
            self._out_of_time = True
            return replace(self._conclude(), finished=False)
        return self._conclude()

    def _measure(self) -> None:
        context = self._context
        if problem := self._why_not_mutate():
            self._gaps.append(problem)
            return
        if context.request.mutate_command:
            self._try_own_mutant(context.request.mutate_command)
        if self._changes:
            self._changes = measure_coverage(context, [change.source for change in self._changes])
            self._gaps += filter(None, (covered.gap for covered in self._changes))
        if self._changes and context.request.mutants:
            self._changes = with_unseen_runs(context, self._changes)
            if self._strictness is Strictness.BALANCED:
                self._untested_before = untested_before(context, self._changes)
            unknown = [c.source.path for c in self._changes if not c.source.new.language]
            if unknown and not context.request.mutate_command:
                self._gaps.append(f"only --mutate-cmd can mutate {listing(unknown)}")
            self._canaries = plan_canaries(
                self._changes, lenient=self._strictness is not Strictness.STRICT
            )
            self._emptied = without_bodies(self._changes)
            if self._canaries or self._emptied:
                self._try_mutants()

    def _try_mutants(self) -> None:
        runner = MutantRunner(self._context)
        if self._strictness is Strictness.STRICT:
            # Here a kill of an empty body does not answer for the mutants of the changed lines.
            mutated = {canary.scope for canary in self._canaries}
            self._emptied = [canary for canary in self._emptied if canary.scope not in mutated]
        # The empty bodies come first, since a kill among them leaves only warnings to find.
        canaries = [*self._emptied, *self._canaries]
        runner.try_likeliest(canaries)
        undecided = self._emptied if self._strictness is Strictness.STRICT else canaries
        self._old = in_the_same_functions(runner.unkilled(undecided))
        runner.try_likeliest(self._old)
        # Those of the old lines come last, so the costliest tests meet only the others.
        runner.finish([*canaries, *self._old])
        for canary in runner.unkilled(canaries):
            if canary.scope in runner.denied:
                self._context.bench.denials.note("mutants", runner.denied[canary.scope])

    def _why_not_mutate(self) -> str | None:
        context = self._context
        if not context.first.green and "passed" not in context.first.tests.values():
            return "the check is red, and no passing test could turn red"
        if not context.first.tests and context.tally.flakes:
            return "the check is flaky, so a red would prove nothing"
        return None

    def _try_own_mutant(self, command: str) -> None:
        context = self._context
        context.progress.activity("Trying the mutant of --mutate-cmd")
        trial = Trial(conditions=context.first.conditions, confined=True)
        run = control = context.run(trial)
        if control.tests or control.green or not control.denied:
            run = context.run(replace(trial, mutate_command=command))
        for test in context.tally.flaky_tests():
            run.results.tests.pop(test, None)
        # The user chose it, so any way of going red will do.
        outcome = fate(run, control, rejected=PYTHON.rejected, asserts=lambda _: True)
        if is_denied(outcome, run, control, context.first):
            context.bench.denials.note("mutants", run if run.denied else control)
            self._gaps.append("the mutant of --mutate-cmd was not measured")
        elif run.refused_write or (context.first.green and not (control.green or control.tests)):
            self._gaps.append("the check fails when it may write only to its workspace")
        elif outcome is Fate.SURVIVED and (run.green or not control.green):
            detail = f"It does not notice the mutant that `{command}` plants."
            self._fault(
                Dimension.MUTATION, "own", (), detail, "Add a test that fails on that mutant."
            )
        elif outcome is Fate.TIMED_OUT:
            self._gaps.append("the mutant of --mutate-cmd timed out")

    def _conclude(self) -> StepResult:
        request = self._context.request
        # An old line is not the change's to answer for, so only a kill there is counted.
        old = {canary.scope: canary for canary in self._old if canary.fate is Fate.KILLED}
        tried = [c for c in (*self._emptied, *self._canaries, *old.values()) if c.fate]
        killed, judged = _score(tried)
        self._find_uncovered()
        self._find_unnoticed({c.scope for c in tried if c.fate is Fate.KILLED})
        # Empty bodies would lift the score, so it has them only where nothing else was tried.
        kills, of = _score([c for c in self._canaries if c.fate] or tried)
        if (least := request.min_mutation_score) and of and kills / of < least:
            detail = f"Its tests kill {kills} of {of} mutants, short of {least:.0%}."
            self._fault(
                Dimension.MUTATION, "score", (), detail, "Add assertions for the survivors."
            )
        elif judged > killed:
            self._warnings.append(f"{plural(judged - killed, 'mutant')} of the change survived.")
        adequacy = adequacy_of(self._base, self._changes, tried, self._shown)
        result = StepResult(findings=self._findings, warnings=self._warnings, adequacy=adequacy)

        lines = sum(len(change.source.lines) for change in self._changes)
        missed = sum(len(change.uncovered) for change in self._changes)
        runs = (
            f"It runs {f'{lines - missed} of ' * bool(missed)}the {plural(lines, 'changed line')}"
        )
        is_measured = False
        if gaps := [*self._gaps, *self._untried]:
            said = f"Partial: {listing(gaps)}."
        elif lines and not request.mutants:
            said = f"{runs}. No mutant was tried (--no-mutants)."
        elif judged:
            said = f"{runs}, and kills {killed} of {plural(judged, 'mutant')}."
            is_measured = killed > 0
        elif request.mutate_command:
            said, is_measured = "It notices the mutant of --mutate-cmd.", True
        elif lines:
            said = f"{runs}. There is nothing to mutate, so it may not notice a mistake."
        elif self._base:
            said, is_measured = f"No line of code is new since {self._base.name}.", True
        else:
            return replace(
                result,
                unmeasured={Gate.ADEQUACY: "There is no change to judge; --base REV names one."},
            )
        row = {Gate.ADEQUACY: said + self._skipped()}
        if self._gaps and self._strictness is Strictness.STRICT:
            return replace(result, unmeasured=row)
        return replace(result, measured=row) if is_measured else replace(result, declined=row)

    def _skipped(self) -> str:
        """A sentence to add, since one of them may be the test that is missed."""
        tests = self._context.first.tests if self._context.has("calibration") else {}
        count = sum(outcome is Outcome.SKIPPED for outcome in tests.values())
        return f" {plural(count, 'test')} {'was' if count == 1 else 'were'} skipped." * bool(count)

    def _find_uncovered(self) -> None:
        for change in self._changes:
            path, rest = self._shown(change), set(change.uncovered)
            for function in never_run(change) if self._strictness is Strictness.BALANCED else ():
                is_old = (change.source.path, function.name) in self._untested_before
                why = "none did before" if is_old else why_not_run(self._context, change, function)
                self._fault(
                    Dimension.COVERAGE,
                    f"{path} {function.name}",
                    tuple(f"{path}:{line}" for line in function.lines if line in rest),
                    f"No test runs {function.name or 'the function'} "
                    f"(line {function.lines[0]}) in {path}{f', but {why}' if why else ''}.",
                    "Add a test that calls it, or take it out of the change.",
                    is_minor=bool(why),
                )
                rest -= set(function.lines)
            if rest:
                self._fault(
                    Dimension.COVERAGE,
                    path,
                    tuple(f"{path}:{line}" for line in sorted(rest)),
                    f"The check never runs {plural(len(rest), 'changed line')} "
                    f"of {path}: {line_ranges(rest)}.",
                    "Add a test that runs them, or take them out of the change.",
                    is_minor=True,
                )

    def _find_unnoticed(self, noticed: set[Scope]) -> None:
        scopes: dict[Scope, list[Canary]] = {}
        for canary in self._canaries:
            scopes.setdefault(canary.scope, []).append(canary)
        for canary in self._emptied:
            if canary.scope not in noticed:
                scopes.setdefault(canary.scope, []).append(canary)
        for (file, scope), canaries in scopes.items():
            fates, first = {canary.fate for canary in canaries}, canaries[0]
            path, is_only_emptied = self._shown(first.covered), not first.mutant.keeps_types
            survivors = [canary for canary in canaries if canary.fate is Fate.SURVIVED]
            is_noticed = (file, scope) in noticed
            # A function that a test has noticed is measured, whatever became of its other mutants.
            gaps = [] if is_noticed else self._untried if is_only_emptied else self._gaps
            if Fate.KILLED in fates or fates == {None} or (None in fates and self._out_of_time):
                continue
            if Fate.UNDECIDED in fates:
                gaps.append(f"only a flaky test reaches the mutants of {scope} in {path}")
            elif Fate.DENIED in fates:
                gaps.append(f"the mutants of {scope} in {path} were not measured")
            elif Fate.REFUSED in fates:
                gaps.append(f"the tests of {scope} in {path} write outside their workspace")
            elif (
                survivors
                and is_only_emptied
                and does_the_same(first.covered.source, first.mutant.line, self._code.touched)
            ):
                gaps.append(f"no test notices {scope} in {path}, whose logic is as it was")
            elif survivors:
                what = f"{'any of ' * (len(survivors) > 1)}{plural(len(survivors), 'mutant')} of"
                self._fault(
                    Dimension.MUTATION,
                    f"{path} {first.mutant.owner}",
                    tuple(dict.fromkeys(f"{path}:{c.mutant.line}" for c in survivors)),
                    f"No test notices {'an empty body for' if is_only_emptied else what} "
                    f"{scope} in {path}.",
                    "Assert on what that code returns or does.",
                    is_minor=is_noticed,
                )
            else:
                why = "timed out" if Fate.TIMED_OUT in fates else "did not compile or crashed"
                gaps.append(f"the mutants of {scope} in {path} {why}")

    def _fault(
        self,
        dimension: Dimension,
        about: str,
        culprits: tuple[str, ...],
        detail: str,
        cure: str,
        *,
        is_minor: bool = False,
    ) -> None:
        blocks = {Strictness.STRICT: True, Strictness.BALANCED: not is_minor}.get(self._strictness)
        severity = Severity.ERROR if blocks else Severity.WARNING
        self._findings.append(
            Finding(
                dimension=dimension,
                about=about,
                culprits=culprits,
                detail=detail + self._skipped(),
                cure=cure,
                severity=severity,
            )
        )

    def _shown(self, covered: Covered) -> str:
        return self._context.change.shown(covered.source.path)


def _score(canaries: list[Canary]) -> tuple[int, int]:
    """How many were killed, of those that were killed or survived."""
    fates = Counter(canary.fate for canary in canaries)
    return fates[Fate.KILLED], fates[Fate.KILLED] + fates[Fate.SURVIVED]


def check_adequacy(context: Context, so_far: StepResult) -> StepResult:
    request, first = context.request, context.first
    if first.green and Outcome.UNFINISHED in first.tests.values():
        why = "The check ends early, so what its later tests would notice is not known."
        return StepResult(unmeasured={Gate.ADEQUACY: why})
    if Gate.DETERMINISM in request.gates:
        # A flaky test kills no mutant, so we want to know of them first.
        count_first_runs(context)
    mutants = (request.mutants, request.mutate_command, request.min_mutation_score)
    asked: tuple[object, ...] = (
        context.base and context.base.tree,
        request.check.coverage_file,
        *mutants,
    )
    asked += (request.adequacy, request.exempt)
    return context.cache.once(f"adequacy {asked!a}", lambda _: Assessment(context).make())
