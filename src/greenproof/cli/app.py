"""The command line, and the one place where an exception becomes a message and an exit code."""

import gc
import importlib
import io
import itertools
import os
import sys
from typing import Annotated

import typer

from greenproof import __version__
from greenproof.cli.ending import Ending, stopped_by
from greenproof.cli.flags import from_dataclasses
from greenproof.engine.interrupts import Interrupts
from greenproof.rules.halts import Interrupted, UsageError

# Each is a function, or a Typer of subcommands, in a module of this package.
_COMMANDS = {
    "doctor": "doctor.doctor",
    "probe-check": "probe_check.probe_check",
    "rerun": "rerun.rerun_check",
    "gate": "gate.gate",
    "revert-control": "revert_control.revert_control",
    "classify": "revert_control.classify",
    "run": "run.run",
    "replay": "receipts.replay",
    "report": "receipts.report",
    "explain-halt": "receipts.explain_halt",
    "init": "init.init",
    "schema": "schema.schema",
    "hook": "hook.app",
    "verdict": "verdict.app",
    "freeze": "freeze.app",
    "evidence": "evidence.app",
}


def build_app(first_word: str = "") -> typer.Typer:
    """Importing and preparing commands is slow, so one that is named gets an app to itself."""
    app = typer.Typer(
        add_completion=first_word not in _COMMANDS,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_main)
    for name in [first_word] if first_word in _COMMANDS else _COMMANDS:
        module, attribute = _COMMANDS[name].split(".")
        command = getattr(importlib.import_module(f"{__package__}.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(from_dataclasses(command))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"greenproof {__version__}")
        raise typer.Exit


def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Measure how far a green test command can be believed.

    Start with: greenproof doctor -- pytest
    """


def run(args: list[str]) -> int:
    # Read here, so that it also holds when the other flags cannot be parsed.
    as_json = "--json" in itertools.takewhile(lambda word: word != "--", args)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with Interrupts() as interrupts:
        try:
            # Importing makes many objects and no garbage, and scanning them is a fifth of its time.
            gc.disable()
            app = build_app(*args[:1])
            gc.freeze()
            gc.enable()
            ending = app(args or ["--help"], "greenproof", standalone_mode=False, obj=interrupts)
        except typer.TyperException as error:
            ending = stopped_by(_usage_error(error, args))
            if args[:2] == ["hook", "claude-stop"]:
                # To Claude Code, exit 2 means that the agent must go on.
                from greenproof.cli.hook import unchecked

                ending = unchecked(ending)
        except (Exception, Interrupted) as error:
            ending = stopped_by(error)
        if not isinstance(ending, Ending):
            return int(ending or 0)
        try:
            ending.print(as_json=as_json)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader has gone, as `head` does. The verdict is still the exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except Exception as error:
            ending = stopped_by(error)
            ending.print(as_json=as_json)
        return ending.exit_code


def _usage_error(error: typer.TyperException, args: list[str]) -> UsageError:
    message = error.format_message()
    context = getattr(error, "ctx", None)
    fix = f"See `{context.command_path if context else 'greenproof'} --help`."
    if message.startswith("No such option") and "--" not in args:
        fix = f"The check and its own flags go after `--`. {fix}"
    return UsageError(message if message.endswith((".", "?")) else f"{message}.", fix)
