"""Declaring flags once, as dataclasses, for all the commands that take them."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable
from functools import partial, wraps
from typing import Any

import typer

from greenproof.settings import values


def option(
    name: str, text: str, metavar: str | None = None, parse: Callable[[str], Any] | None = None
) -> Any:
    parser = parse and _explained(parse)
    return typer.Option(name, help=text, metavar=metavar, parser=parser, show_default=False)


def argument(metavar: str, text: str, parse: Callable[[str], Any] | None = None) -> Any:
    return typer.Argument(metavar=metavar, help=text, parser=parse and _explained(parse))


def _explained(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    def parser(word: str) -> Any:
        try:
            return parse(word)
        except ValueError as error:
            raise typer.BadParameter(values.sentence(error)) from None

    return parser


def one_of(names: Iterable[str]) -> Callable[[str], str]:
    return partial(values.parse_name, names=list(names))


def whole_number(most: int, least: int = 1) -> Callable[[str], int]:
    return partial(values.parse_count, most=most, least=least)


def from_dataclasses(command: Callable[..., Any]) -> Callable[..., Any]:
    """Show Typer each dataclass parameter of `command` as the flags that are its fields."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in parameters if dataclasses.is_dataclass(p.annotation)
    }

    @wraps(command)
    def gathered(**flat: Any) -> Any:
        grouped = {
            name: group(**{field.name: flat.pop(field.name) for field in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        return command(**grouped, **flat)

    spread = [
        flag.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for p in parameters
        for flag in (
            inspect.signature(p.annotation).parameters.values() if p.name in groups else [p]
        )
    ]
    gathered.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gathered.__annotations__ = {flag.name: flag.annotation for flag in spread}
    return gathered
