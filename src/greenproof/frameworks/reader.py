"""One set of results from all the frameworks that took part in a run."""

import json
import re
from dataclasses import replace

from greenproof.frameworks.base import Framework, Site, Traits
from greenproof.frameworks.junit import JUnit
from greenproof.frameworks.pytest import Pytest, direct_words
from greenproof.guest.plan import DRAWERS_FILE, NOTES_FILE, SHUFFLED_FILE
from greenproof.rules.check import Check
from greenproof.rules.conditions import Conditions
from greenproof.rules.harness import TOOLCHAINS
from greenproof.rules.observation import Note, Observation, Outcome, Results
from greenproof.rules.secrets import masked
from greenproof.rules.test_ids import TestId
from greenproof.rules.wording import without_colour

_FRAMEWORKS = [toolchain.framework for toolchain in TOOLCHAINS if toolchain.framework]
_TRAITS = JUnit.traits | {name: t for f in _FRAMEWORKS for name, t in f.traits.items()}


def traits_of(results: Results) -> Traits:
    return _TRAITS.get(results.source, Traits())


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
    def __init__(self, check: Check, site: Site) -> None:
        self._site = site
        self._only_pytest = bool(direct_words(check.command))
        self._junit = JUnit(check.junit) if check.junit else None
        # Our flags would displace the reporter that writes the user's own report.
        self._frameworks: list[Framework] = (
            [Pytest(), self._junit] if self._junit else [f() for f in _FRAMEWORKS]
        )

    def before_run(self) -> None:
        for name in (SHUFFLED_FILE, NOTES_FILE, DRAWERS_FILE):
            (self._site.run_folder / name).unlink(missing_ok=True)
        for framework in self._frameworks:
            framework.before_run(self._site)

    def variables(self, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        parts = (f.variables(self._site, conditions, cover=cover) for f in self._frameworks)
        return {name: value for part in parts for name, value in part.items()}

    def results(self, exit_code: int | None, chosen: tuple[str, ...] | None) -> Results:
        found = [r for f in self._frameworks if (r := f.results(self._site, exit_code))]
        results = found[0] if found else Results(source="exit_code")
        if len(found) > 1:
            results = self._with_report(*found) if self._junit else _together(found)
        results.failures = masked(results.failures)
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
    )


def can_choose_tests(run: Observation) -> bool:
    return bool(run.results.suite or traits_of(run.results).shuffles)


def choosable(run: Observation) -> list[str]:
    """The tests of a run that passed and can be asked for by name, in the order of collection."""
    suite = run.results.suite
    tests = suite.tests if suite else [test for test in run.tests if TestId(test).is_single]
    return [test for test in tests if run.tests.get(test) == "passed"]
