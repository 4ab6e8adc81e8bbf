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
from greenproof.cli.help import CommandHelp, GroupHelp
from greenproof.cli.interrupts import Interrupts
from greenproof.model.errors import Interrupted, UsageError

# Under each heading of --help: a function, or a Typer of subcommands, in a module of this package.
_HEADINGS = {
    "Start here": {
        "init": "init.init",
        "gate": "judging.gate",
        "approve": "approve.approve",
        "doctor": "judging.doctor",
        "why": "flaky_test.why",
    },
    "Flaky tests": {
        "probe-check": "judging.probe_check",
        "rerun": "flaky_test.rerun_check",
        "bisect": "flaky_test.bisect",
        "prove-fix": "flaky_test.prove_fix",
        "revert-control": "judging.revert_control",
        "classify": "records.classify",
        "history": "flaky_test.history",
        "quarantine": "flaky_test.quarantine",
        "freeze": "records.freeze",
    },
    "Coding agents": {
        "run": "run.run",
        "report": "run.report",
        "explain-halt": "run.explain_halt",
        "replay": "run.replay",
        "hook": "hook.app",
        "verdict": "verdict.app",
    },
    "Other commands": {
        "backtest": "judging.backtest",
        "evidence": "records.evidence",
        "github": "github.app",
        "schema": "init.schema",
    },
}
_COMMANDS = {name: (title, at) for title, some in _HEADINGS.items() for name, at in some.items()}


def build_app(first_word: str = "") -> typer.Typer:
    """Importing and preparing commands is slow, so one that is named gets an app to itself."""
    app = typer.Typer(
        add_completion=first_word not in _COMMANDS,
        cls=GroupHelp,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_main)
    for name in [first_word] if first_word in _COMMANDS else _COMMANDS:
        heading, place = _COMMANDS[name]
        module, attribute = place.split(".")
        command = getattr(importlib.import_module(f"{__package__}.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=heading)
        else:
            app.command(name, cls=CommandHelp, rich_help_panel=heading)(command)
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

    Start with `greenproof init`, and then run `greenproof gate` on a change.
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
        except (Exception, Interrupted) as error:
            ending = stopped_by(error)
        if not isinstance(ending, Ending):
            return int(ending or 0)
        if args[:1] == ["hook"] and ending.verdict.error:
            from greenproof.cli.hook import HOSTS, unchecked

            if args[1:] and args[1] in HOSTS:
                ending = unchecked(args[1], ending.verdict.error)
        try:
            ending.print(as_json=as_json)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader has gone, as `head` does. The verdict is still the exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except Exception as error:
            ending = stopped_by(error)
            ending.print(as_json=as_json)
        return ending.verdict.exit_code


def _usage_error(error: typer.TyperException, args: list[str]) -> UsageError:
    message = error.format_message()
    context = getattr(error, "ctx", None)
    fix = f"See `{context.command_path if context else 'greenproof'} --help`."
    if message.startswith("No such option") and "--" not in args:
        fix = f"The check and its own flags go after `--`. {fix}"
    return UsageError(message if message.endswith((".", "?")) else f"{message}.", fix)
