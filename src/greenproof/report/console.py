"""Printing to a terminal, where users' text must stay text."""

import math
import os
import re
import sys
from collections.abc import Sequence
from typing import TextIO

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from greenproof.model.errors import GreenproofError
from greenproof.model.observation import Outcome
from greenproof.model.text import safe

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
WIDTH = 60
# Plain mark, terminal mark and style. A group of runs shows the earliest of these that it holds.
_MARKS: dict[Outcome | None, tuple[str, str, str]] = {
    Outcome.UNFINISHED: ("T", "T", "bold red"),
    Outcome.FAILED: ("F", "✗", "bold red"),
    Outcome.ERROR: ("E", "E", "bold red"),
    Outcome.RETRIED: ("R", "R", "bold yellow"),
    Outcome.XPASSED: ("X", "X", "yellow"),
    Outcome.XFAILED: ("x", "x", "yellow"),
    Outcome.SKIPPED: ("s", "s", "yellow"),
    Outcome.PASSED: (".", "▪", "green"),
    None: ("-", "-", "dim"),
}


def is_fancy(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _shorten(line: str) -> str:
    return line if len(line) <= 160 else f"{line[:157]}..."


class Page:
    """Lines on a stream: coloured and wrapped on a terminal, plain and whole in a pipe."""

    def __init__(self, stream: TextIO) -> None:
        self.fancy = is_fancy(stream)
        self.console = Console(
            file=stream, force_terminal=self.fancy, no_color=not self.fancy, highlight=False
        )
        self.unicode = self.fancy and self.console.encoding.startswith("utf")

    def line(self, *parts: str | tuple[str, str], indent: int = 0, wrap: bool = True) -> None:
        """A part is text, or text and a style. Commands must not wrap, or they cannot be pasted."""
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        text = Text.assemble(*((safe(words), style) for words, style in styled))
        if text.plain.lstrip().startswith("::"):
            # Or CI would take a test's name for a command.
            text = Text("\\") + text
        if wrap and self.fancy and text:
            width = min(self.console.width, 100)
            self.console.print(Padding(text, (0, 0, 0, indent), expand=False), width=width)
        else:
            self.console.print(Text(" " * indent) + text, soft_wrap=True)

    def quote(self, output: str, *, indent: int, lines: slice) -> None:
        """Some lines of a program's output, behind a bar so that CI takes none for a command."""
        for line in _COLOUR.sub("", output).strip().splitlines()[lines]:
            bar = "│ " if self.unicode else "| "
            self.line((bar + _shorten(line.expandtabs(4)), "dim"), indent=indent, wrap=False)


def print_error(error: GreenproofError) -> None:
    page = Page(sys.stderr)
    page.line(("error: ", "bold red"), error.cause)
    page.quote(error.output, indent=2, lines=slice(-12, None))
    page.line(error.fix, indent=2)


def print_warnings(page: Page, warnings: Sequence[str]) -> None:
    if warnings:
        page.line()
    for warning in warnings:
        page.line(("warning: ", "yellow"), warning)


def strip(history: Sequence[Outcome | None], *, unicode: bool) -> list[tuple[str, str]]:
    size = math.ceil(len(history) / WIDTH)
    parts = _marks(history, unicode, WIDTH)
    return [*parts, (f"  ({size:,} runs a mark)", "dim")] if size > 1 else parts


def pass_strip(
    passed: Sequence[bool], *, unicode: bool, width: int = WIDTH
) -> list[tuple[str, str]]:
    return _marks([Outcome.PASSED if run else Outcome.FAILED for run in passed], unicode, width)


def groups(history: Sequence[Outcome | None], width: int) -> list[Outcome | None]:
    """At most `width` outcomes, each the worst of its runs."""
    size = max(1, math.ceil(len(history) / width))
    runs = (set(history[start : start + size]) for start in range(0, len(history), size))
    return [next(outcome for outcome in _MARKS if outcome in group) for group in runs]


def _marks(history: Sequence[Outcome | None], unicode: bool, width: int) -> list[tuple[str, str]]:
    return [(_MARKS[outcome][unicode], _MARKS[outcome][2]) for outcome in groups(history, width)]
