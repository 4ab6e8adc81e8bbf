"""A stored decision. Freezes and refusals have this one shape."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from greenproof.rules.bundle import WEAK_CHANCE, Bundle, Frozen
from greenproof.rules.matrix import Cell, Decision

_WARRANTS = {"patch": Decision.PATCH_FREEZE_CANDIDATE, "harness": Decision.HARNESS_NOT_PATCH}


class Cells(Frozen):
    """Each tree's label. Null where the runners differ, or the matrix was not finished."""

    patch: Cell | None = None
    revert: Cell | None = None


class Freeze(Frozen):
    """Lets the gate pass over a flake: of one patch and witness, or of the harness."""

    scope: Literal["patch", "harness"]
    expires: AwareDatetime

    @property
    def has_expired(self) -> bool:
        return self.expires <= datetime.now(UTC)


class Subject(Frozen):
    """What was run, where greenproof ran it."""

    check: str
    tree: str
    commit: str | None = None
    test: str | None = Field(default=None, description="Null: the whole check.")
    tests_before: int = Field(default=0, description="How many tests ran before it in each run.")
    seed: int | None = None
    input_sha256: str | None = None
    pilot_runs: int = 0
    pilot_failures: int = 0


class Record(Frozen):
    """One decision of greenproof on who owns a failure."""

    format_version: Literal[1] = 1
    id: str = Field(pattern=r"^[\w-]+$")
    created: AwareDatetime
    decision: Decision
    reason: str
    witness_id: str | None
    patch_id: str | None
    revert_id: str | None
    k: int | None
    runners: list[str]
    cells: Cells
    chance: float | None = Field(description="One-sided Fisher p of the split between the trees.")
    subject: Subject | None
    bundle: Bundle
    freeze: Freeze | None = None
    attachments: list[str] = Field(default=[], description="Paths from the record's own folder.")
    checksum: str = Field(
        default="", description="SHA-256 of the other keys, as sorted compact JSON."
    )

    @property
    def test(self) -> str | None:
        return self.subject.test if self.subject else None

    def caveats(self) -> list[str]:
        found = []
        if self.decision is Decision.HARNESS_NOT_PATCH:
            found.append("A flaky service that both runners share would look the same.")
        if self.decision is Decision.PATCH_FREEZE_CANDIDATE and (self.chance or 0) > WEAK_CHANCE:
            found.append(
                f"The evidence is weak (chance {self.chance:.2g}): a flake of the harness could "
                "have given it. Use a larger --k, or leave it out."
            )
        if "copy" in self.runners:
            found.append("Runner B was only a copy, with this machine's services in reach.")
        return found

    def contradiction(self) -> str | None:
        """How the record departs from what its own bundle implies."""
        bundle, derived = self.bundle, self.bundle.ruling().decision
        if self.decision not in (derived, Decision.INCOMPLETE):
            return f"it says {self.decision}, and its bundle gives {derived}"
        ids = (self.witness_id, self.patch_id, self.revert_id)
        if ids != (bundle.witness_id, bundle.patch_id, bundle.revert_id):
            return "its ids are not those of its bundle"
        if self.freeze and self.decision is not _WARRANTS[self.freeze.scope]:
            return f"{self.decision} allows no {self.freeze.scope} freeze"
        return None


def checksum(keys: Mapping[str, Any]) -> str:
    """Of the values and not the bytes, so that a checkout may change the line endings."""
    rest = {name: value for name, value in keys.items() if name != "checksum"}
    return sha256(json.dumps(rest, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
