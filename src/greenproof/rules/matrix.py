"""The revert matrix: two runners by two trees, and who owns the failure that it shows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

PATCH, REVERT = TREES = ("patch", "revert")
MIN_K = 2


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
