"""The witness bundle: all that a decision rests on."""

from dataclasses import replace
from hashlib import sha256
from typing import Literal

from pydantic import BaseModel, ConfigDict, StrictBool, StrictInt

from greenproof.rules.bounds import fisher_p
from greenproof.rules.halts import Reason
from greenproof.rules.matrix import MIN_K, PATCH, REVERT, Decision, Ruling, Run, rule

WEAK_CHANCE = 0.01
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
