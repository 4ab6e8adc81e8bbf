"""What a run's test runners said: one set of results, or why the check could not run."""

import json
import re
from dataclasses import replace

from greenproof.guest.plan import DRAWERS_FILE, NOTES_FILE, SHUFFLED_FILE
from greenproof.model.conditions import Conditions
from greenproof.model.findings import Dimension
from greenproof.model.observation import Note, Observation, Obstacle, Outcome, Results, fatal_signal
from greenproof.model.request import Check
from greenproof.model.secrets import masked
from greenproof.model.test_id import TestId
from greenproof.model.text import without_colour
from greenproof.toolchains.base import NO_TESTS, Framework, Site, Traits
from greenproof.toolchains.junit import JUnit
from greenproof.toolchains.known import TOOLCHAINS
from greenproof.toolchains.pytest import Pytest, direct_words

_FRAMEWORKS = [toolchain.framework for toolchain in TOOLCHAINS if toolchain.framework]
_TRAITS = JUnit.traits | {name: t for f in _FRAMEWORKS for name, t in f.traits.items()}
_NOT_FOUND = Obstacle(
    "The command was not found.",
    "Check its spelling, and activate the environment that provides it.",
)
_BAD_USAGE = Obstacle("The command refused its arguments.", "Run it by hand and correct them.")
_BY_EXIT_CODE = {
    126: Obstacle("The command is not executable.", "Give it the mode with `chmod +x`."),
    127: _NOT_FOUND,
}

# Launchers turn "not found" into an ordinary exit code, so only their words tell.
_RED_OUTPUT = (
    (re.compile(r"^g?make(\[\d+\])?: \*\*\* .*Error 12[67]$", re.M), _NOT_FOUND),
    (re.compile(r"^(/.*/|\S*)python[\d.]*: (No module named|can't open file)", re.M), _NOT_FOUND),
    (re.compile(r"^error: (Failed to spawn|no such command): ", re.M), _NOT_FOUND),
    (re.compile(r"^g?make: \*\*\* No (rule to make target '[^']*'\.|targets)", re.M), _BAD_USAGE),
    (re.compile(r"^npm (ERR!|error) (Missing script|code ENOENT)", re.M), _BAD_USAGE),
    (re.compile(r"\A/bin/sh: .*[Ss]yntax error"), _BAD_USAGE),
    (re.compile(r"\A(\S+: (bad|unrecognized|invalid|unknown) option|usage: )"), _BAD_USAGE),
    (re.compile(r"^No test(s| files) found, exiting with code 1$", re.M), NO_TESTS),
)
_UNITTEST_RAN_NOTHING = re.compile(r"\A\s*-+\nRan 0 tests in ")

# Each task runner, how it says that it skipped the work, and what makes it do the work.
_REPLAYS = (
    (
        "Turborepo",
        r"^\s*Cached: +[1-9]\d* cached, \d+ total",
        'Take --cache and TURBO_CACHE out of the command, or set `"cache": false` for the task.',
    ),
    (
        "Nx",
        r"(Nx|Lerna.*) read the output from the cache instead of running the command",
        "Add --skip-nx-cache to the command.",
    ),
    ("moon", r"^\s*Tasks: \d+ completed \([1-9]\d* cached\)", "Add `--cache off` to the command."),
    (
        "Wireit",
        r"Ran 0 scripts and skipped [1-9]",
        "Start the command with `rm -rf .wireit &&`, or call the test runner itself.",
    ),
    (
        "Gradle",
        r"^> Task \S*:(test|test\w+UnitTest|(integration|functional|jvm)Test) "
        r"(UP-TO-DATE|FROM-CACHE)",
        "Add --rerun-tasks to the command.",
    ),
    ("Bazel", r"^\S*//\S+ +\(cached\) PASSED", "Add --nocache_test_results to the command."),
    ("Go", r"^ok +\t\S+\t\(cached\)", "Add -count=1 to `go test`."),
)


def traits_of(results: Results) -> Traits:
    return _TRAITS.get(results.source, Traits())


def can_vary(results: Results, dimension: Dimension) -> bool:
    """Under any of the runners that took part."""
    return any(dimension in _TRAITS.get(one, Traits()).varies for one in results.source.split("+"))


def to_run_them(results: Results) -> str:
    """The cure for its tests that never ran."""
    return "".join(_TRAITS.get(one, Traits()).to_run_them for one in results.source.split("+"))


def lost_results(run: Observation) -> str | None:
    """A sentence with the fix, if a runner that we can read ran but gave us no per-test results."""
    heard, output = set(run.results.source.split("+")), without_colour(run.output_tail)
    for source, traits in _TRAITS.items():
        unheard = heard.isdisjoint({source, *traits.also_heard_as, "junit"})
        if unheard and traits.summary and re.search(traits.summary, output, re.M):
            return (
                f"{traits.title} ran, but its per-test results were out of reach: "
                f"{traits.to_reach}, or give --junit a report that it writes."
            )
    return None


class Reader:
    def __init__(self, check: Check, site: Site, *, forks: bool = False) -> None:
        self._site = site
        self._only_pytest = bool(direct_words(check.command))
        self._junit = JUnit(check.junit) if check.junit else None
        # Our flags would displace the reporter that writes the user's own report.
        self._frameworks: list[Framework] = [Pytest(), *filter(None, [self._junit])]
        # Looking for the other runners' files would take a good part of a fork's time.
        if not (self._junit or forks):
            self._frameworks = [framework() for framework in _FRAMEWORKS]
        quiet = (t.framework for t in TOOLCHAINS if self._junit and t.keeps_reports)
        self._steered = [*self._frameworks, *(framework() for framework in quiet if framework)]

    def before_run(self) -> None:
        for name in (SHUFFLED_FILE, NOTES_FILE, DRAWERS_FILE):
            (self._site.run_folder / name).unlink(missing_ok=True)
        for framework in self._steered:
            framework.before_run(self._site)

    def variables(self, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        parts = (f.variables(self._site, conditions, cover=cover) for f in self._steered)
        return {name: value for part in parts for name, value in part.items()}

    def results(self, exit_code: int | None, chosen: tuple[str, ...] | None) -> Results:
        found = [r for f in self._frameworks if (r := f.results(self._site, exit_code))]
        results = found[0] if found else Results(source="exit_code")
        if len(found) > 1:
            results = self._with_report(*found) if self._junit else _together(found)
        results.failures = results.failures and masked(results.failures)
        results.shuffled = (self._site.run_folder / SHUFFLED_FILE).exists()
        if (notes := self._site.run_folder / NOTES_FILE).exists():
            # A kill can cut the last line short.
            lines = notes.read_bytes().splitlines(keepends=True)
            results.notes = [Note(*json.loads(line)) for line in lines if line.endswith(b"]\n")]
        if chosen and traits_of(results).shuffles:
            # Jest and Vitest call the others skipped.
            wanted = set(chosen)
            results.tests = {
                t: how
                for t, how in results.tests.items()
                if t in wanted or how is not Outcome.SKIPPED
            }
        return results

    def _with_report(self, pytest: Results, report: Results) -> Results:
        if self._only_pytest:
            return replace(pytest, obstacle=pytest.obstacle or report.obstacle)
        # The report may cover more than pytest does, but pytest leaves retries out of its own.
        for test, outcome in pytest.tests.items():
            if outcome is Outcome.RETRIED:
                report.tests[test] = outcome
                report.failures[test] = pytest.failures.get(test, "")
        return report


def _together(found: list[Results]) -> Results:
    """No one runner's way of choosing tests holds for them all."""
    return Results(
        source="+".join(results.source for results in found),
        tests={test: how for results in found for test, how in results.tests.items()},
        failures={test: text for results in found for test, text in results.failures.items()},
        cut_short=any(results.cut_short for results in found),
        never_ran=[test for results in found for test in results.never_ran],
    )


def can_choose_tests(run: Observation) -> bool:
    return bool(run.results.suite or traits_of(run.results).shuffles)


def choosable(run: Observation) -> list[str]:
    """The tests of a run that passed and can be asked for by name, in the order of collection."""
    suite = run.results.suite
    tests = suite.tests if suite else [test for test in run.tests if TestId(test).is_single]
    return [test for test in tests if run.tests.get(test) == "passed"]


def obstacle(run: Observation) -> Obstacle | None:
    """What kept this run from giving a verdict, if anything did."""
    if run.exit_code is None:
        stuck = [test for test, outcome in run.tests.items() if outcome == "unfinished"]
        where = f" in {stuck[0]}" if stuck else " after its last test" if run.tests else ""
        return Obstacle(
            f"The check timed out{where}, after {run.seconds:.3g} s.",
            "Fix the hang, or allow more time with --timeout.",
        )
    if killer := fatal_signal(run.exit_code):
        return Obstacle(
            f"The check was killed by {killer.name}.", "Run it by hand to see what ends it."
        )
    if run.exit_code in _BY_EXIT_CODE:
        return _BY_EXIT_CODE[run.exit_code]
    if replayed := replay(run):
        return replayed
    if run.results.obstacle or run.tests:
        return run.results.obstacle
    if _UNITTEST_RAN_NOTHING.search(run.output_tail):
        return NO_TESTS
    if run.green:
        return None
    return next((found for words, found in _RED_OUTPUT if words.search(run.output_tail)), None)


def replay(run: Observation) -> Obstacle | None:
    """A pass that came from a cache, in spite of the variables that switch caches off."""
    output = without_colour(run.output_tail) if run.green else ""
    for runner, words, fix in _REPLAYS:
        if re.search(words, output, re.M):
            return Obstacle(f"{runner} replayed a stored pass, and did not run the tests.", fix)
    return None


def lacks_tests(run: Observation) -> bool:
    """Whether all that is wrong is that the tests have yet to be written."""
    return obstacle(run) is NO_TESTS or "ERROR: file or directory not found: " in run.output_tail
