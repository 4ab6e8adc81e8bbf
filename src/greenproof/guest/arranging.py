"""Running a chosen list of tests, in a chosen way."""

from __future__ import annotations

import os
import time
from collections.abc import Generator
from typing import Any

import pytest

from . import plan
from .events import Events

_XDIST_WORKERS = 2
# More than one, since the first may be a crash that shows nothing.
_FAILURES_OF_A_MUTANT = 4
_STEP_PATIENCE = 1.0


class Arranging:
    def __init__(self) -> None:
        self._repeating = False
        self._steps = 0
        self._items: dict[str, pytest.Item] = {}
        self._collected: list[pytest.Item] = []
        # Bound now, since tests replace them.
        self._sleep, self._stat = time.sleep, os.stat

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        option = config.option
        if plan.current["order"] is not None:
            option.maxfail = 0
            option.continue_on_collection_errors |= bool(plan.current["calls"])
            if not plan.current["verbose"]:
                # A traceback with source takes longer to print than most tests take to run.
                option.tbstyle = "line"
            option.randomly_reorganize = option.random_order_enabled = False
            option.numprocesses, option.dist, option.tx = 0, "no", []
        if plan.current["xdist"]:
            option.numprocesses = _XDIST_WORKERS
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        """Import only the chosen tests' files, and in their order, as a command line would."""
        files = dict.fromkeys(test.partition("::")[0] for test in plan.current["order"] or ())
        paths = [str(session.config.rootpath / file) for file in files]
        if paths and all(map(os.path.isfile, paths)):
            session.config.args[:] = paths
            session.config.option.pyargs = False

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Here, and not in every fork."""
        portable = Events().portable
        self._items = {portable(item.nodeid): item for item in session.items}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        if plan.current["edited"] and not plan.current["calls"]:
            session.config.option.maxfail = _FAILURES_OF_A_MUTANT
        elif plan.current["stops_at_failure"]:
            session.config.option.maxfail = 1
        if plan.current["leave_out"]:
            portable, left_out = Events().portable, set(plan.current["leave_out"])
            session.items[:] = [i for i in session.items if portable(i.nodeid) not in left_out]
        elif plan.current["order"]:
            # To let go of the others would make a fork copy every page that they lie in.
            self._collected, items = session.items, self._items
            session.items = [items[test] for test in plan.current["order"] if test in items]
            session.testscollected = len(session.items)

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        killed = call.excinfo.errisinstance((AssertionError, pytest.fail.Exception))
        if killed and plan.current["edited"] and plan.current["stops_at_failure"]:
            node.session.shouldfail = "the mutant was noticed"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        if plan.current["step_file"] and self._steps >= 0:
            self._keep_in_step()
        # A doctest clears its own globals, so pytest itself cannot run one again.
        if plan.current["twice"] and isinstance(item, pytest.Function) and not self._repeating:
            if item.cls and getattr(item.obj, "is_hypothesis_test", False):
                # Hypothesis refuses to be called on a second instance.
                return
            self._repeating = True
            # With its parent as the next item, only the test's own fixtures are torn down.
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
            self._repeating = False
            if item.cls:
                vars(item).pop("_instance", None)
                item._obj = None

    def _keep_in_step(self) -> None:
        """Start each test with the other copy, or their short uses of a port never meet."""
        path = plan.current["step_file"]
        plan.append(path, b".")
        self._steps += 1
        for _ in range(int(_STEP_PATIENCE / 0.0002)):
            if self._stat(path).st_size >= 2 * self._steps:
                return
            self._sleep(0.0002)
        self._steps = -1
