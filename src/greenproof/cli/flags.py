"""Making a command's flags from the options that the API takes, and acting on those for output."""

import inspect
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypedDict

import typer

from greenproof.api.options import Flag, Options, flag_name, flags_of, one_of, parse_options
from greenproof.cli.ending import Ending, stopped_by
from greenproof.cli.help import COMMON
from greenproof.cli.progress import ProgressDisplay
from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.model.findings import Dimension, Finding
from greenproof.model.verdict import Headline, ReportView
from greenproof.repo.inputs import find_workdir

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


def file_to_write(value: str) -> Path:
    """Refused now, and not after the measuring."""
    path = Path(value).expanduser().resolve()
    folder = next(parent for parent in path.parents if parent.exists())
    if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"{value!r} is not a file that can be written")
    return path


class OutputOptions(TypedDict, total=False):
    html: Annotated[Path, Flag("Also write a page.", "FILE", file_to_write)]
    junit_out: Annotated[Path, Flag("Also write JUnit XML.", "FILE", file_to_write)]
    format: Annotated[
        str, Flag("text, or github for annotations.", "KIND", one_of(("text", "github")))
    ]


def deliver(ending: Ending, command: str, places: Options) -> Ending:
    """An error is delivered too, so that no old report survives."""
    verdict, to_github = ending.verdict, places.get("format") == "github"
    # --plan has no result.
    if not ((places.keys() - {"format"} or to_github) and (verdict.view or verdict.reason)):
        return ending
    # These take a while to import, and most calls use none.
    from greenproof.report import github, html, junit

    view = verdict.view
    if not view or verdict.error or verdict.reason is Reason.INTERRUPTED:
        error = verdict.error
        headline = Headline("No verdict", "yellow", str(error or "It was interrupted."))
        view = ReportView(command=command, workdir=Path.cwd(), headline=headline)
        said = [error] if error and error.output else []
        findings = [
            Finding(
                dimension=Dimension.UNKNOWN, halts_as=e.reason, detail=e.cause, failure=e.output
            )
            for e in said
        ]
        verdict = replace(verdict, findings=findings)
    view = replace(view, failed=view.failed or not verdict.ok)
    try:
        if "html" in places:
            write_file(places["html"], html.html_page(verdict, view))
        if "junit_out" in places:
            write_file(places["junit_out"], junit.junit_xml(verdict, view))
        if to_github:
            # GitHub reads both streams, and stdout may be for --json.
            print(*github.annotations(verdict, view), sep="\n", file=sys.stderr)
            if name := os.environ.get("GITHUB_STEP_SUMMARY"):
                with open(name, "ab") as file:
                    file.write(
                        github.summary(verdict, view, github.MAX_SUMMARY_BYTES - file.tell())
                    )
    except OSError as error:
        return Ending(ending.verdict.stopped_by(error))
    return ending


def write_file(path: Path, data: bytes) -> None:
    """In place, since the path may be a device or a pipe."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
