"""Deciding whether a pytest session is the check's own, and joining it if so."""

import os
from collections.abc import Generator
from typing import Any

import pytest

from . import boot, chance, plan
from .events import Events
from .recorder import Recorder

_OWNED = pytest.StashKey[bool]()
_WORKER_MARK = "greenproof"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    boot.withdraw_plugin()
    if plan.current["cover"]:
        from . import covering

        # pytest-cov would take the tracer from us. It may, if it is to write the report.
        if not plan.current["writes_coverage"]:
            early_config.known_args_namespace.cov_source = []
        if covering.is_nested():
            early_config.add_cleanup(covering.finish)
    if plan.OWNER_VARIABLE in os.environ:
        yield
        return
    os.environ[plan.OWNER_VARIABLE] = "1"
    early_config.stash[_OWNED] = True
    early_config.add_cleanup(_release)
    events = Events()
    events.emit("session", "pytest")
    if plan.current["fork"]:
        from . import forking

        early_config.pluginmanager.register(forking.Forking())
        forking.before_conftests()
    if plan.current["order"] is not None or any(
        map(plan.current.get, ("twice", "xdist", "step_file"))
    ):
        from .arranging import Arranging

        early_config.pluginmanager.register(Arranging())
    if plan.current["watch"]:
        from .describing import Describing

        early_config.pluginmanager.register(Describing())
    outcome = yield
    conftest = outcome.excinfo and getattr(outcome.excinfo[1], "path", None)
    if conftest:
        name = os.path.relpath(conftest, early_config.rootpath)
        events.emit("test", events.portable(name), "error", events.portable(outcome.excinfo[1]))


# Not a wrapper, so that pytest has opened its capture files by now.
@pytest.hookimpl(specname="pytest_load_initial_conftests", tryfirst=True)
def pytest_capture_started(early_config: pytest.Config) -> None:
    if plan.current["fork"] and early_config.stash.get(_OWNED, False):
        from . import forking

        forking.note_own_files()


def _release() -> None:
    """A script may run pytest.main() again."""
    os.environ.pop(plan.OWNER_VARIABLE, None)
    boot.offer_plugin()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    worker = getattr(config, "workerinput", {})
    if worker.get(_WORKER_MARK):
        chance.seed(plan.current["seed"] + 1 + int(worker["workerid"].removeprefix("gw")))
    elif config.stash.get(_OWNED, False):
        config.pluginmanager.register(_Controller())
        if getattr(config.option, "randomly_seed", None) == "default":
            config.option.randomly_seed = plan.current["seed"]
    else:
        return
    config.pluginmanager.register(Recorder(config))
    if plan.current["witness"]:
        from .witnessing import Witnessing

        config.pluginmanager.register(Witnessing())
    if plan.current["watch"] or plan.current["cover"]:
        from .marking import Marking

        config.pluginmanager.register(Marking())


class _Controller:
    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_WORKER_MARK] = True
