"""The coverage delta: which changed lines the check never runs."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

from greenproof.engine.trial import Trial
from greenproof.judge.context import Context
from greenproof.measure.changed_code import ChangedSource
from greenproof.model.observation import Coverage
from greenproof.toolchains.pytest import direct_words
from greenproof.toolchains.results import traits_of

_NOT_CODE = b'\n)]} "this file was spoilt on purpose\n'
_MORE_RUNS_IF_FLAKY = 10


@dataclass(frozen=True)
class Covered:
    """Which changed lines of a file run."""

    source: ChangedSource
    uncovered: Set[int] = frozenset()
    # The tests that run each line, where known. "" stands for code that runs outside any test.
    by_tests: Mapping[int, set[str]] = field(default_factory=dict)
    # Why its coverage is unknown.
    gap: str | None = None
    # Lines that are known to run, whether they changed or not.
    ran: Set[int] = frozenset()

    def tests_of_function(self, line: int) -> set[str]:
        body = next((f.body for f in self.source.new.outermost if line in f.body), ())
        return {test for number in body for test in self.by_tests.get(number, ())}


def measure_coverage(context: Context, sources: list[ChangedSource]) -> list[Covered]:
    # The user's own report comes first, and probes fill in where it names no file clearly.
    probed = {} if context.request.check.coverage_file else _from_probes(context, sources)
    found = [probed.get(source.path) or _from_a_tool(context, source) for source in sources]
    # A flaky check may take another path each time.
    for _ in range(_MORE_RUNS_IF_FLAKY if context.tally.flakes else 0):
        if not any(covered.uncovered for covered in found):
            break
        more = context.run(
            replace(context.change.coverage_trial, conditions=context.draw())
        ).coverage
        for number, covered in enumerate(found):
            if covered.uncovered and more and (now := _read(context, covered.source, more)):
                found[number] = replace(now, uncovered=now.uncovered & covered.uncovered)
    return found


def _from_probes(context: Context, sources: list[ChangedSource]) -> dict[str, Covered]:
    """What the first run showed. The other files need a run under a coverage tool."""
    first, found = context.first, {}
    if not first.reach or first.exit_code is None:
        return {}
    probed = {path for path, lines in context.change.probes if lines} - first.reach.uncounted
    unloaded = []
    for source in (source for source in sources if source.path in probed):
        if source.path not in first.reach.counts:
            unloaded.append(source)
        elif covered := _from_tests(source, first.reach.counts[source.path]):
            found[source.path] = covered
    # A check that starts no other program loads nothing that we did not see.
    if unloaded and (_is_one_python(context) or not _is_loaded(context, *unloaded)):
        found |= {source.path: Covered(source, _runnable(source)) for source in unloaded}
    return found


def _is_one_python(context: Context) -> bool:
    return bool(direct_words(context.request.check.command)) and not context.first.programs


def _from_a_tool(context: Context, source: ChangedSource) -> Covered:
    run = context.change.coverage
    assert run.coverage
    # A run that stopped early would make lines look uncovered that are not.
    whole = run.exit_code is not None and len(run.tests) >= len(context.first.tests)
    # Markers may have kept it from compiling.
    whole &= not source.markers or bool(run.tests) or run.green
    found = whole and _read(context, source, run.coverage)
    if not found and context.request.check.coverage_file:
        found = _from_probes(context, [source]).get(source.path)
    return found or _without_a_report(context, source)


def _without_a_report(context: Context, source: ChangedSource) -> Covered:
    if not _is_loaded(context, source):
        return Covered(source, _runnable(source))
    how = traits_of(context.first.results).to_get_coverage
    if source.statements:
        how = "Python did not report it (install coverage in the check's environment)"
    return Covered(source, gap=f"the coverage of {source.path} is unknown: {how}")


def _read(context: Context, source: ChangedSource, coverage: Coverage) -> Covered | None:
    ran, starts = (coverage.reported or {}).get(source.path), source.statements or {}
    if source.markers and not context.request.check.coverage_file:
        ran = source.markers.lines(coverage.markers)
    if ran is not None:
        # A report leaves out what cannot run.
        uncovered = {n for n in source.lines if not ran.get(starts.get(n, n), True)}
        return Covered(source, uncovered, ran={line for line, did in ran.items() if did})
    traced = (coverage.python or {}).get(source.path)
    return _from_tests(source, traced) if traced else None


def _from_tests(source: ChangedSource, traced: Mapping[int, Iterable[str]]) -> Covered | None:
    if (statements := source.statements) is None:
        return None
    tests: dict[int, set[str]] = {}
    for line, names in traced.items():
        tests.setdefault(statements.get(line, line), set()).update(names)
    by_tests = {line: tests[statements[line]] for line in statements if statements[line] in tests}
    return Covered(source, source.lines - by_tests.keys(), by_tests, ran=by_tests.keys())


def _is_loaded(context: Context, *sources: ChangedSource) -> bool:
    """Spoil the file: if nothing notices, nothing reads it. That holds in any language."""
    context.progress.activity(f"Finding whether the check loads {sources[0].path}")
    spoilt = tuple((source.path, _NOT_CODE) for source in sources)
    run = context.run(Trial(conditions=context.first.conditions, edits=spoilt))
    # A check that is red whatever happens cannot tell us.
    cannot_tell = not context.first.green and not context.first.tests
    return cannot_tell or run.fingerprint != context.first.fingerprint


def _runnable(source: ChangedSource) -> set[int]:
    """Without a tool's word on it, a line outside any function may be a mere declaration."""
    if source.statements is not None or not source.new.language:
        return set(source.lines)
    return source.lines & source.new.function_lines()
