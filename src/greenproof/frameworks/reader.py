"""One set of results from all the frameworks that took part in a run."""

from dataclasses import replace

from greenproof.frameworks.base import Framework, Site
from greenproof.frameworks.junit import JUnit
from greenproof.frameworks.pytest import Pytest, direct_words
from greenproof.rules.check import Check
from greenproof.rules.observation import Outcome, Results


class Reader:
    def __init__(self, check: Check, site: Site) -> None:
        self._site = site
        self._only_pytest = bool(direct_words(check.command))
        self._frameworks: list[Framework] = [Pytest()]
        if check.junit:
            self._frameworks.append(JUnit(check.junit))

    def before_run(self) -> None:
        for framework in self._frameworks:
            framework.before_run(self._site)

    def results(self, exit_code: int | None) -> Results:
        found = [r for f in self._frameworks if (r := f.results(self._site, exit_code))]
        if len(found) < 2:
            return found[0] if found else Results(source="exit_code")
        pytest, report = found
        if self._only_pytest:
            return replace(pytest, obstacle=pytest.obstacle or report.obstacle)
        # The report may cover more than pytest does, but pytest leaves retries out of its own.
        for test, outcome in pytest.tests.items():
            if outcome is Outcome.RETRIED:
                report.tests[test] = outcome
                report.failures[test] = pytest.failures.get(test, "")
        return report
