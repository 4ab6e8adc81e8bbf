"""The `policy:` of greenproof.yml, and --policy. See docs/excuses.md."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict

from greenproof.model.findings import WAIVABLE
from greenproof.model.values import parse_name
from greenproof.repo.yaml_files import Section, setting

CONFIG_NAMES = ("greenproof.yml", "greenproof.yaml")


class Strictness(StrEnum):
    """What adequacy blocks."""

    # Every changed line that no test runs, and every function whose mutants no test notices.
    STRICT = "strict"
    # Only a changed function that no test runs or notices.
    BALANCED = "balanced"
    ADVISORY = "advisory"


class PatchFlake(StrEnum):
    """What the gate does with a flake that the change brought."""

    BLOCK = "block"
    FREEZE = "freeze"


@dataclass(frozen=True, kw_only=True)
class ProjectPolicy:
    adequacy: Strictness = Strictness.BALANCED
    patch_flake: PatchFlake = PatchFlake.BLOCK
    trust_records: bool = False
    blocked_paths: tuple[str, ...] = ()
    waive: tuple[str, ...] = ()
    allowed_services: tuple[str, ...] = ()
    disposable_services: tuple[str, ...] = ()
    exempt: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class PolicySource:
    """What `base_policy.py` makes the policy from, once the base is known."""

    # The file that --config names.
    config: Path | None = None
    # As the working tree has it.
    working: ProjectPolicy = field(default_factory=ProjectPolicy)
    # Each NAME=VALUE of --policy.
    settings: tuple[str, ...] = ()


def parse_glob(value: object) -> str:
    # Slow to import, and most calls give no glob.
    from pathspec import GitIgnoreSpec

    if not (isinstance(value, str) and value.strip()):
        raise ValueError(f"{value!r} is not a glob. Write it in quotes, as in .gitignore")
    try:
        GitIgnoreSpec.from_lines([value])
    except ValueError:
        raise ValueError(f"{value!r} is not a glob. Write it as in .gitignore") from None
    return value


def parse_service(value: object) -> str:
    if not (isinstance(value, str | int) and str(value).strip()):
        raise ValueError(f"{value!r} is not an address. Write it like localhost:5432")
    return str(value)


CHOICES: dict[str, Callable[[object], object]] = {
    "adequacy": lambda value: Strictness(parse_name(value, Strictness)),
    "patch_flake": lambda value: PatchFlake(parse_name(value, PatchFlake)),
    "trust_records": lambda value: parse_name(str(value), ("true", "false")) == "true",
}
# Each parses one item.
LISTS: dict[str, Callable[[object], str]] = {
    "blocked_paths": parse_glob,
    "waive": partial(parse_name, names=WAIVABLE),
    "allowed_services": parse_service,
    "disposable_services": parse_service,
    "exempt": parse_glob,
}


def parse_setting(text: str) -> str:
    """NAME=VALUE, spelled our way. A list may have no value, which empties it."""
    given, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} is not NAME=VALUE. Write it like adequacy=balanced")
    name = parse_name(given, [*CHOICES, *LISTS])
    if name in CHOICES:
        return f"{name}={CHOICES[name](value)}"
    return f"{name}={LISTS[name](value) if value else ''}"


def pairs(keys: Mapping[str, object]) -> list[tuple[str, object]]:
    """A name and a value for each key, and for each item of a list."""
    return [
        (name, item)
        for name, value in keys.items()
        for item in ((value or [""]) if isinstance(value, list | tuple | set) else [value])
    ]


def with_settings(policy: ProjectPolicy, settings: Iterable[str]) -> ProjectPolicy:
    """The settings of one list together take its place."""
    keys: dict[str, Any] = {}
    for name, _, value in (text.partition("=") for text in settings):
        if name in CHOICES:
            keys[name] = CHOICES[name](value)
        else:
            keys[name] = (*keys.get(name, ()), *filter(None, [value]))
    return replace(policy, **keys)


def _parsed(key: str) -> BeforeValidator:
    return BeforeValidator((CHOICES | LISTS)[key])


# Null is what is left of a list whose items are commented out.
_Globs = list[Annotated[str, BeforeValidator(parse_glob)]] | None
_Services = list[Annotated[str, BeforeValidator(parse_service)]] | None


class PolicySection(Section):
    """Read from the change's base."""

    adequacy: Annotated[Strictness, _parsed("adequacy")] = setting(
        ProjectPolicy.adequacy, "How much untested code blocks a change."
    )
    patch_flake: Annotated[PatchFlake, _parsed("patch_flake")] = setting(
        ProjectPolicy.patch_flake, "What the gate does with a flake that the change brought."
    )
    trust_records: bool = setting(False, "Count approval records that nobody has vouched for here.")
    blocked_paths: _Globs = setting(None, "A change to these needs a person's approval.")
    waive: list[Annotated[str, _parsed("waive")]] | None = setting(None, "As --waive.")
    allowed_services: _Services = setting(None, "Services that the check itself may use.")
    disposable_services: _Services = setting(None, "Services whose data any run may destroy.")
    exempt: _Globs = setting(None, "Paths that adequacy leaves alone.")

    def as_policy(self) -> ProjectPolicy:
        lists: dict[str, Any] = {name: tuple(getattr(self, name) or ()) for name in LISTS}
        return ProjectPolicy(**{name: getattr(self, name) for name in CHOICES}, **lists)


class OnlyPolicy(Section):
    """A base's config, whose other keys do not matter."""

    model_config = ConfigDict(extra="ignore")

    policy: PolicySection = PolicySection()
