"""Runners as the command line names them."""

from greenproof.settings.values import parse_name


def parse_runner_b(value: str) -> str:
    return parse_name(value, ("sandbox", "copy"))
