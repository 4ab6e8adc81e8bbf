"""A test depends on the terminal, on being in CI, or on the umask."""

import os
import re

from greenproof.flakes.causes.dimensions import Plan
from greenproof.flakes.causes.experiments import Experiments
from greenproof.model.conditions import Conditions, Variation
from greenproof.model.findings import Dimension
from greenproof.model.text import listing

CURE = "Set it in the test, with monkeypatch or a fixture, or in the check's command."
# Each group shares a run. A bare name is unset.
_GROUPS = (
    ("COLUMNS=40", "NO_COLOR=1", "FORCE_COLOR", "TERM=dumb", "CI=true", "umask=077"),
    ("COLUMNS=200", "NO_COLOR", "FORCE_COLOR=1", "TERM=xterm-256color", "CI", "umask=002"),
)


def plan(experiments: Experiments) -> Plan:
    groups = [tuple(filter(None, (variation(v) for v in g if _is_a_change(v)))) for g in _GROUPS]
    names = dict.fromkeys(_name(v.value) for group in groups for v in group)
    return Plan(summary=f"{listing(list(names), len(names))}.", variations=groups)


def variation(setting: str) -> Variation | None:
    name, is_set, value = setting.partition("=")
    if name == "umask":
        is_valid = re.fullmatch("[0-7]{3}", value)
        return is_valid and Variation(Dimension.ENVIRONMENT, setting, shell=f"umask {value}")
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        return None
    if is_set:
        return Variation(Dimension.ENVIRONMENT, setting, ((name, value),))
    return Variation(Dimension.ENVIRONMENT, setting, shell=f"unset {name}")


def describe(conditions: Conditions) -> str | None:
    said = [f"with {s}" if "=" in s else f"without {s}" for s in _settings(conditions)]
    return ", ".join(said) or None


def culprits(conditions: Conditions) -> list[str]:
    return list(map(_name, _settings(conditions)))


def _settings(conditions: Conditions) -> list[str]:
    return [v.value for v in conditions.varied if v.dimension is Dimension.ENVIRONMENT]


def _name(setting: str) -> str:
    return setting.partition("=")[0]


def _is_a_change(setting: str) -> bool:
    name, is_set, value = setting.partition("=")
    return os.environ.get(name) != (value if is_set else None)
