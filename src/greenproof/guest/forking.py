"""The points in a pytest session at which it can become a fork server."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Generator
from typing import Any

import pytest

from . import boot, hazards, imports, plan, server, sides, swapping

# Open before any of the check's code ran: pytest's own.
_own_files: set[str] = set()


def note_own_files() -> None:
    _own_files.update(hazards.open_files())


def before_conftests() -> None:
    """Fork here, where the project has run no code, unless the plan is to go deeper."""
    os.set_inheritable(plan.current["control"], False)
    if plan.current["fork"] == "collection":
        return
    note_own_files()
    for name in plan.current["preload"] or ():
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    loaded = (sides.of_file(file)[0] for file in imports.module_files().values())
    if plan.current["preload"] is not None and set(loaded) != {sides.LIBRARY}:
        server.refuse("a package or a plugin imports the project's own code")
    if hazard := hazards.find(_own_files):
        server.refuse(hazard)
    server.serve()
    if plan.current["sensors"]:
        from . import sensing

        sensing.start()


class Forking:
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if plan.current["fork"] and session.config.pluginmanager.hasplugin("dsession"):
            server.refuse("xdist starts new workers for each run", final=True)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        if plan.current["fork"] == "collection":
            hazard = hazards.find(_own_files)
            if getattr(session.config.option, "random_order_enabled", False):
                hazard = "the tests were shuffled, and every fork would have the same order"
            others = hazards.outside_modules()
            if hazard:
                server.refuse(hazard, modules=others)
            for item in session.items:
                # Worked out once and kept, here and not in every fork.
                _ = item.location
            # They would only write a cache that is thrown away after each fork.
            for name in ("lfplugin", "nfplugin"):
                if session.config.pluginmanager.has_plugin(name):
                    session.config.pluginmanager.unregister(name=name)
            swapping.index_functions()
            server.serve(others)
            swapping.load_edits()
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, Any, None]:
        outcome = yield
        if not outcome.excinfo:
            boot.exit_quickly_with(int(outcome.get_result()))
