"""Writing down each test's outcome as it happens, so that a hang or a crash loses nothing."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pytest

from . import imports, plan
from .events import Events
from .places import located

_MAX_FAILURE_TEXT = 1500
# Of the reports of one test, subtests included, the worst one stands.
_RANK = {"passed": 0, "xpassed": 1, "xfailed": 2, "skipped": 3, "error": 4, "failed": 5}


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._events = Events()
        self._relays = False
        self._outcome = "passed"
        self._failure = ""
        self._failed_attempt: tuple[pytest.Item, str] | None = None
        self._retrying = False
        self._subtests = 0
        self._seconds = 0.0

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        # An xdist controller only relays the reports that its workers have written down.
        self._relays = self._config.pluginmanager.hasplugin("dsession")
        if not hasattr(self._config, "workerinput"):
            self._events.emit("begin")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            outcome = "error" if report.failed else "skipped"
            self._emit_test(report.nodeid or ".", outcome, _why(report) if report.failed else "")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._outcome, self._failure, self._subtests = "passed", "", 0
        self._seconds = 0.0
        if not self._relays:
            self._events.emit("start", self._events.portable(nodeid))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        # Retry plugins hide the failed attempt in different ways, but all set the test up again.
        if self._failed_attempt and self._failed_attempt[0] is not item:
            self._failed_attempt = None
        self._retrying = self._failed_attempt is not None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo or not outcome.get_result().failed:
            return
        report, error = outcome.get_result(), call.excinfo
        if error and (crash := getattr(report.longrepr, "reprcrash", None)):
            # Tests replace `os` and much else, and an error here would end the run.
            with suppress(Exception):
                report.greenproof_why = located(crash.message, error.value, error.tb)
        if self._events.portable(item.nodeid) in plan.current["forgiven"]:
            report.outcome, report.wasxfail = "skipped", "it is excused"
        else:
            self._failed_attempt = (item, _why(report))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome = _outcome(report)
        self._seconds += report.duration
        if hasattr(report, "context") and not self._relays:
            self._subtests += 1
            # On its own as well, or a steadily failing subtest would hide a flaky one.
            if report.failed:
                name = f"{report.nodeid}[subtest {self._subtests}]"
                self._emit_test(name, outcome, _why(report))
        if _RANK[outcome] > _RANK[self._outcome]:
            self._outcome = outcome
            self._failure = _why(report) if outcome in ("failed", "error") else ""

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if self._relays:
            return
        if self._outcome == "passed" and self._retrying and self._failed_attempt:
            self._emit_test(nodeid, "retried", self._failed_attempt[1])
        else:
            self._emit_test(nodeid, self._outcome, self._failure)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if plan.current["origins"]:
            for file in imports.module_files().values():
                if imports.moved(file):
                    self._events.emit("foreign", file)
        if not hasattr(self._config, "workerinput"):
            limit = self._config.getoption("maxfail")
            gave_up = session.shouldstop or (limit and session.testsfailed >= limit)
            self._events.emit("end", int(exitstatus), bool(gave_up and session.testsfailed))

    def _emit_test(self, nodeid: str, outcome: str, failure: str) -> None:
        portable = self._events.portable
        self._events.emit("test", portable(nodeid), outcome, portable(failure), self._seconds)


def _outcome(report: pytest.TestReport) -> str:
    if hasattr(report, "wasxfail") and not report.failed:
        return "xfailed" if report.skipped else "xpassed"
    if report.failed or str(report.outcome) == "rerun":
        return "failed" if report.when == "call" else "error"
    # One skipped subtest does not make the test a skipped one.
    return "skipped" if report.skipped and not hasattr(report, "context") else "passed"


def _why(report: pytest.TestReport | pytest.CollectReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        said = getattr(report, "greenproof_why", f"{crash.path}:{crash.lineno}: {crash.message}")
        return said[:_MAX_FAILURE_TEXT]
    return report.longreprtext[-_MAX_FAILURE_TEXT:]
