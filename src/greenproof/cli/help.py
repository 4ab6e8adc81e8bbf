"""--help, with commands and flags under headings."""

from collections.abc import Iterable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

COMMON, MORE = "Common options", "More options"


class CommandHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = [
            ("Arguments" if is_argument else getattr(param, "rich_help_panel", "") or MORE, row)
            for param in self.get_params(ctx)
            for is_argument in [param.param_type_name == "argument"]
            if (row := param.get_help_record(ctx))
        ]
        if all(heading != COMMON for heading, _ in rows):
            return super().format_options(ctx, formatter)
        return _write(formatter, ("Arguments", COMMON, MORE), rows)


class GroupHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each with its first line, whole."""
        rows = [
            (getattr(command, "rich_help_panel", "") or "Commands", (name, summary))
            for name, command in self.commands.items()
            for summary in (command.help or "").splitlines()[:1]
        ]
        _write(formatter, dict.fromkeys(heading for heading, _ in rows), rows)


def group(summary: str) -> typer.Typer:
    """For a command that has commands of its own."""
    return typer.Typer(help=summary, cls=GroupHelp, rich_markup_mode=None)


def _write(
    formatter: Any, headings: Iterable[str], rows: list[tuple[str, tuple[str, str]]]
) -> None:
    for heading in headings:
        if under_it := [row for its_heading, row in rows if its_heading == heading]:
            with formatter.section(heading):
                formatter.write_dl(under_it)
