"""The `policy:` of a config."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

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
    """What `judge.ground_rules` makes the policy from, once the base is known."""

    # The file that --config names.
    config: Path | None = None
    # As the working tree has it.
    working: ProjectPolicy = field(default_factory=ProjectPolicy)
    # Each NAME=VALUE of --policy.
    settings: tuple[str, ...] = ()
