"""Who owns a flake: the four cells, the bundle that a decision rests on, and its record."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from hashlib import sha256
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StrictBool, StrictInt

from greenproof.model.errors import Reason
from greenproof.model.statistics import fisher_p

PATCH, REVERT = TREES = ("patch", "revert")
MIN_K = 2
WEAK_CHANCE = 0.01


@dataclass(frozen=True)
class Run:
    """One run of the property. `tree` is "patch" or "revert"."""

    runner_id: str
    tree: str
    passed: bool


class Cell(StrEnum):
    """What the k runs of one tree on one runner did."""

    STABLE_PASS = "STABLE_PASS"
    STABLE_FAIL = "STABLE_FAIL"
    MIXED = "MIXED"


class Decision(StrEnum):
    INCOMPLETE = "INCOMPLETE"
    ENVIRONMENT_SKEW = "ENVIRONMENT_SKEW"
    NO_FAILURE = "NO_FAILURE"
    STABLE_PATCH_FAIL = "STABLE_PATCH_FAIL"
    HARNESS_NOT_PATCH = "HARNESS_NOT_PATCH"
    PARENT_ALREADY_FAILS = "PARENT_ALREADY_FAILS"
    PATCH_FREEZE_CANDIDATE = "PATCH_FREEZE_CANDIDATE"


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    reason: str
    # Only where both runners give the tree the same label.
    patch: Cell | None = None
    revert: Cell | None = None


_STEADY = {
    Cell.STABLE_PASS: (Decision.NO_FAILURE, "It passed in every run with the patch."),
    Cell.STABLE_FAIL: (Decision.STABLE_PATCH_FAIL, "It failed in every run with the patch."),
}
_BY_REVERT = {
    Cell.MIXED: (Decision.HARNESS_NOT_PATCH, "It flakes with the patch and without it."),
    Cell.STABLE_FAIL: (
        Decision.PARENT_ALREADY_FAILS,
        "It always fails without the patch, and still fails at times with it.",
    ),
    Cell.STABLE_PASS: (
        Decision.PATCH_FREEZE_CANDIDATE,
        "It flakes with the patch and never without it, on both runners.",
    ),
}


def classify(
    runs: Iterable[Run],
    k: int,
    runners: Sequence[str],
    digests: Mapping[str, str | None] | None = None,
) -> Decision:
    """Decide on `k` runs of each tree on each of two runners.

    `digests` holds each runner's fixture digest, if they were taken.
    """
    return rule(list(runs), k, list(runners), digests).decision


def rule(
    runs: Sequence[Run], k: int, runners: Sequence[str], digests: Mapping[str, str | None] | None
) -> Ruling:
    if k < MIN_K:
        return Ruling(Decision.INCOMPLETE, f"k is {k}, and a cell needs at least {MIN_K} runs.")
    if not runners:
        return Ruling(Decision.INCOMPLETE, "No runner is named.")
    if digests is not None:
        if absent := [runner for runner in runners if not digests.get(runner)]:
            return Ruling(Decision.ENVIRONMENT_SKEW, f"{absent[0]} has no fixture digest.")
        if len({digests[runner] for runner in runners}) > 1:
            return Ruling(Decision.ENVIRONMENT_SKEW, "The runners' fixtures differ.")
    if gap := _gap(runs, k, runners):
        return Ruling(Decision.INCOMPLETE, gap)

    labels = {tree: [label(outcomes(runs, runner, tree)) for runner in runners] for tree in TREES}
    patch, revert = (a if a is b else None for a, b in labels.values())
    if not (patch and revert):
        tree = REVERT if patch else PATCH
        (a, b), (on_a, on_b) = runners, labels[tree]
        why = f"The runners disagree: the {tree} tree is {on_a} on {a} and {on_b} on {b}."
        return Ruling(Decision.ENVIRONMENT_SKEW, why, patch, revert)
    return Ruling(*(_STEADY.get(patch) or _BY_REVERT[revert]), patch, revert)


def outcomes(runs: Iterable[Run], runner: str, tree: str) -> list[bool]:
    return [run.passed for run in runs if (run.runner_id, run.tree) == (runner, tree)]


def label(passed: Sequence[bool]) -> Cell:
    return Cell.STABLE_PASS if all(passed) else Cell.MIXED if any(passed) else Cell.STABLE_FAIL


def _gap(runs: Sequence[Run], k: int, runners: Sequence[str]) -> str | None:
    if len(runners) != 2 or runners[0] == runners[1] or not all(runners):
        return "The matrix needs two runners with different ids."
    for run in runs:
        if run.runner_id not in runners:
            return f"A run names the unknown runner {run.runner_id}."
        if run.tree not in TREES:
            return f"A run names the tree {run.tree}, which is neither patch nor revert."
        if not isinstance(run.passed, bool):
            return "A run's `passed` is neither true nor false."
    for runner in runners:
        for tree in TREES:
            if (made := len(outcomes(runs, runner, tree))) != k:
                return f"The {tree} tree has {made} of its {k} runs on {runner}."
    return None


REASONS = {
    Decision.INCOMPLETE: Reason.BUNDLE_INCOMPLETE,
    Decision.ENVIRONMENT_SKEW: Reason.CHECK_NOT_HERMETIC,
    Decision.NO_FAILURE: None,
    Decision.STABLE_PATCH_FAIL: Reason.CHECK_FAILED,
    Decision.HARNESS_NOT_PATCH: Reason.CHECK_FLAKY,
    Decision.PARENT_ALREADY_FAILS: Reason.CHECK_FAILED,
    Decision.PATCH_FREEZE_CANDIDATE: None,
}
_REQUIRED = ("witness_id", "fixture_digest", "patch_id", "revert_id", "k", "runners", "runs")


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class BundledRun(Frozen):
    runner_id: str
    tree: str
    passed: StrictBool


class FixtureReading(Frozen):
    runner_id: str
    tree: str
    when: Literal["before", "after"]
    digest: str


class Bundle(Frozen):
    """A field is null until it has been captured."""

    witness_id: str | None = None
    fixture_digest: str | None = None
    fixture_digests: dict[str, str | None] | None = None
    fixture_readings: list[FixtureReading] = []
    patch_id: str | None = None
    revert_id: str | None = None
    k: StrictInt | None = None
    runners: list[str] | None = None
    runs: list[BundledRun] | None = None

    @property
    def plain_runs(self) -> list[Run]:
        return [Run(run.runner_id, run.tree, run.passed) for run in self.runs or ()]

    def failures(self, tree: str) -> tuple[int, int]:
        """How many runs of a tree failed, and how many there were."""
        passed = [run.passed for run in self.runs or () if run.tree == tree]
        return passed.count(False), len(passed)

    @property
    def chance(self) -> float:
        """Of a split this lopsided against the patch, if the trees were alike."""
        return min(1.0, fisher_p(*self.failures(PATCH), *self.failures(REVERT)))

    def ruling(self) -> Ruling:
        if missing := [name for name in _REQUIRED if getattr(self, name) in (None, "")]:
            return Ruling(Decision.INCOMPLETE, f"The bundle lacks {', '.join(missing)}.")
        assert self.k is not None and self.runners is not None
        ruling = rule(self.plain_runs, self.k, self.runners, self.fixture_digests)
        if self.k >= MIN_K and self.runners and (drift := self.drift()):
            return replace(ruling, decision=Decision.ENVIRONMENT_SKEW, reason=drift)
        return ruling

    def drift(self) -> str | None:
        """A patch may change the fixtures, so each tree is held to its own first digest."""
        captured = {PATCH: self.fixture_digest}
        seen = [(runner, PATCH, digest) for runner, digest in (self.fixture_digests or {}).items()]
        seen += [(read.runner_id, read.tree, read.digest) for read in self.fixture_readings]
        for runner, tree, digest in seen:
            if digest and captured.setdefault(tree, digest) != digest:
                return f"On {runner}, the {tree} tree's fixtures are not those that were captured."
        return None


def witness_id(name: str, seed: int | None, first_input: bytes | None) -> str:
    parts = (name.encode(errors="surrogateescape"), b"" if seed is None else b"%d" % seed)
    framed = (b"%d:%s" % (len(part), part) for part in (*parts, first_input or b""))
    return sha256(b"".join(framed)).hexdigest()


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
