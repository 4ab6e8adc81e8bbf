"""Durations, rates and names as people type them. Each parser raises ValueError with the fix."""

import difflib
import re
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

MAX_RUNS = 10_000_000
_SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?)"


def parse_duration(value: object) -> float:
    found = re.fullmatch(rf"{_NUMBER} ?(ms|[smhd]|)", str(value).strip().lower())
    if not found or not float(found[1]):
        raise ValueError(f"{str(value)!r} is not a duration. Write it like 90, 90s, 5m or 14d")
    return float(found[1]) * _SECONDS[found[2]]


def parse_skew(value: str) -> float:
    return (
        0.0
        if re.fullmatch(r"0+(\.0*)? ?(ms|[smhd])?", value.strip())
        else min(parse_duration(value), 1e9)
    )


def parse_address(value: str) -> str:
    found = re.fullmatch(r"(\w[\w.-]*|\[[0-9a-f:]+\]):(\d{1,5})", value.strip().lower(), re.ASCII)
    if not found or not 0 < int(found[2]) < 65536:
        raise ValueError(f"{value!r} is not a host and a port. Write it like api.example.com:443")
    return f"{found[1]}:{int(found[2])}"


def parse_run_id(value: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", value, re.ASCII):
        raise ValueError(f"{value!r} cannot name a run. Use letters, digits, dots and dashes")
    return value


def parse_expiry(value: str) -> float:
    seconds = parse_duration(value)
    if seconds > 366 * _SECONDS["d"]:
        raise ValueError(f"{value!r} is too long. A freeze lasts 366d at most")
    return seconds


def parse_rate(value: object) -> float:
    found = re.fullmatch(rf"{_NUMBER} ?(%?)", str(value).strip().lower())
    rate = float(Decimal(found[1]) / (100 if found[2] else 1)) if found else 0
    if not 1e-12 <= rate < 1:
        raise ValueError(
            f"{str(value)!r} is not a rate above 0 and below 1. Write it like 0.01, 1% or 1.7e-4"
        )
    return rate


def parse_share(value: str) -> float:
    """A rate that may also be all."""
    return 1.0 if re.fullmatch(r"1(\.0*)?|100(\.0*)? ?%", value.strip()) else parse_rate(value)


def parse_confidence(value: object) -> float:
    try:
        confidence = parse_rate(value)
    except ValueError:
        confidence = 0
    if confidence < 0.5:
        raise ValueError(
            f"{str(value)!r} is not a confidence from 0.5 to below 1. Write it like 0.95 or 95%"
        )
    return confidence


def parse_instant(value: str) -> float:
    try:
        return datetime.fromisoformat(value.strip().upper()).timestamp()
    except ValueError:
        raise ValueError(f"{value!r} is not a time. Write it like 2028-02-29T12:00") from None


def parse_name(value: object, names: Iterable[str]) -> str:
    name, known = str(value).strip().lower().replace("-", "_"), sorted(names)
    if name not in known:
        raise ValueError(f"{str(value)!r} is not known. {suggest(name, known)}")
    return name


def suggest(word: str, known: list[str], most: int = 30) -> str:
    near = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {near[0]}?" if near else f"Choose from {', '.join(known[:most])}"


def sentence(error: ValueError) -> str:
    return str(error) if str(error).endswith("?") else f"{error}."


def parse_count(value: str, most: int, least: int = 1) -> int:
    digits = re.fullmatch(r"\d{1,18}|\d{1,3}([,_]\d{3}){1,5}", value.strip())
    count = int(re.sub("[,_]", "", digits[0])) if digits else -1
    if not least <= count <= most:
        raise ValueError(f"{value!r} is not a whole number from {least} to {most:,}")
    return count
