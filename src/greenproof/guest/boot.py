"""The first thing that each of the check's Python processes does."""

import atexit
import os
import sys

from . import chance, imports, launchers, plan

PLUGIN = f"{__package__}.plugin"
_exit_status: "list[int]" = []


def start() -> None:
    plan.load(os.environ[plan.RUN_VARIABLE])
    if plan.current.get("bytecode"):
        from . import bytecode

        bytecode.redirect()
    if plan.current["compiled"]:
        from . import compiled

        compiled.share()
    if plan.current["origins"]:
        imports.redirect()
    if plan.current["probes"]:
        from . import probes

        probes.start()
    if plan.current["watch"]:
        from . import audit

        audit.start()
    if plan.current["sensors"]:
        from . import sensing

        sensing.start()
    if plan.current["fork"]:
        # Registered first, so it runs after every handler of the check's.
        atexit.register(_skip_teardown)
    for dimension, value in plan.current["varied"].items():
        __import__(f"{__package__}.{dimension}", fromlist=["vary"]).vary(value)
    if plan.current["cover"]:
        from . import covering

        covering.prepare()
    chance.note_untouched_state()
    launchers.follow()
    imports.after_import("_pytest.config", _on_pytest)
    imports.after_import("unittest.runner", _on_unittest)


def exit_quickly_with(status: int) -> None:
    _exit_status.append(status)


def _skip_teardown() -> None:
    """Freeing every object takes a fork several times as long as a small suite does."""
    if _exit_status:
        for stream in (sys.stdout, sys.stderr):
            if not stream.closed:
                stream.flush()
        os._exit(_exit_status[0])


def _on_pytest() -> None:
    if not hasattr(sys.modules["_pytest.config"].Config, "rootpath"):
        # Older than 6.1, and our plugin would crash it.
        return
    if plan.OWNER_VARIABLE not in os.environ:
        chance.seed(chance.session_seed())
    offer_plugin()


def _on_unittest() -> None:
    runner = sys.modules["unittest.runner"].TextTestRunner
    plain_run = runner.run

    def run(self: object, suite: object) -> object:
        if plan.OWNER_VARIABLE in os.environ:
            return plain_run(self, suite)
        from . import unit

        return unit.run(self, suite, plain_run)

    runner.run = run


def offer_plugin() -> None:
    """Set only here: inherited by a process that cannot import us, it would crash pytest."""
    os.environ["PYTEST_PLUGINS"] = ",".join([*_other_plugins(), PLUGIN])


def withdraw_plugin() -> None:
    others = _other_plugins()
    os.environ.pop("PYTEST_PLUGINS", None)
    if others:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)


def _other_plugins() -> "list[str]":
    names = os.environ.get("PYTEST_PLUGINS", "").split(",")
    return [name for name in names if name not in ("", PLUGIN)]
