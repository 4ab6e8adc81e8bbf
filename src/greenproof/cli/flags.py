"""Making a command's flags from the options that the API takes."""

import inspect
import shlex
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from greenproof.cli.ending import Ending, stopped_by
from greenproof.cli.help import COMMON
from greenproof.cli.outputs import OutputOptions, deliver
from greenproof.cli.progress import ProgressDisplay
from greenproof.rules.halts import GreenproofError, UsageError
from greenproof.settings.inputs import find_workdir
from greenproof.settings.options import Flag, flag_name, flags_of, parse_options

Command = Callable[..., Ending]


def option(name: str, text: str, metavar: str | None = None, heading: str | None = None) -> Any:
    return typer.Option(
        name, help=text, metavar=metavar, show_default=False, rich_help_panel=heading
    )


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text)


Json = Annotated[bool, option("--json", "Print one JSON object on stdout.")]
Workdir = Annotated[Path | None, option("--workdir", "Run the check in this folder.", "DIR")]
_Words = Annotated[list[str] | None, argument("[-- CHECK...]", "The test command.")]


def takes(
    kind: type | None = None, *common: str, outputs: bool = False
) -> Callable[[Command], Command]:
    """Give a command --workdir, --json and the flags of `kind`. Its help leads with `common`.

    It is called with its own parameters, `workdir`, and for a `kind` its parsed `options`.
    One that prints as it goes may also ask for `as_json`.
    """
    flags = flags_of(kind) if kind else {}
    output_flags = flags_of(OutputOptions) if outputs else {}

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters

        @wraps(command)
        def called(context: typer.Context, json: bool, **flat: Any) -> Ending:
            places = parse_options(OutputOptions, {name: flat.pop(name) for name in output_flags})
            try:
                with ExitStack() as stack:
                    given = {name: flat.pop(name) for name, flag in flags.items() if flag}
                    words = flat.pop("words", None)
                    # Where no test is named, the parser takes the check's first word for one.
                    if (all_words := [flat.get("test"), *(words or ())]) == _after_dashes():
                        words, flat["test"] = all_words, ""
                    if words:
                        given["check"] = _joined(words, given["check"])
                    if "progress" in flags:
                        given["progress"] = stack.enter_context(ProgressDisplay(context.obj))
                    if kind:
                        flat["options"] = parse_options(kind, given)
                    if "as_json" in own:
                        flat["as_json"] = json
                    # A hook finds its own, unless one is named.
                    if flat["workdir"] or own["workdir"].annotation is Path:
                        flat["workdir"] = find_workdir(flat["workdir"] or ".")
                    ending = command(**flat)
            except GreenproofError as error:
                ending = stopped_by(error)
            return deliver(ending, command.__name__.replace("_", "-"), places)

        parameters = [
            _parameter("context", typer.Context, inspect.Parameter.empty),
            *(
                _parameter(p.name, p.annotation, p.default)
                for p in own.values()
                if p.name not in ("workdir", "options", "as_json")
            ),
            *([_parameter("words", _Words, None)] if "check" in flags else []),
            _parameter("workdir", Workdir, None),
            _parameter("json", Json, False),
            *(
                _flag(name, flag, COMMON if name in common else None)
                for name, flag in (dict.fromkeys(common) | flags | output_flags).items()
                if flag
            ),
        ]
        called.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        called.__annotations__ = {p.name: p.annotation for p in parameters}
        return called

    return decorate


def _parameter(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default
    )


def _flag(name: str, flag: Flag, heading: str | None) -> inspect.Parameter:
    kind: Any = (list[str] | None if flag.repeatable else str | None) if flag.metavar else bool
    annotation = Annotated[kind, option(flag_name(name), flag.help, flag.metavar, heading)]
    return _parameter(name, annotation, None if flag.metavar else False)


def _joined(words: list[str], check: str | None) -> str:
    if check is not None:
        raise UsageError(
            f"The check was given twice: with --check, and as `{shlex.join(words)}`.",
            'Quote the whole command, as in --check "pytest -q", or put it after `--`.',
        )
    return shlex.join(words)


def _after_dashes() -> list[str]:
    return sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
