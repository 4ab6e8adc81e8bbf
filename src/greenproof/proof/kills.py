"""Whether a run shows that a test noticed a mutant."""

import re
from collections.abc import Callable
from enum import StrEnum

from greenproof.model.observation import Observation, Outcome

_BROKE_TYPES = re.compile(r"\b(TypeError|AttributeError|NameError|UnboundLocalError|ImportError)\b")
_ASSERTION = re.compile(r"assert\b|AssertionError|Failed:")
# In the output of a check without per-test results: red, but not by an assertion.
_MISHAP = re.compile(
    r"^\W*(Type|Reference|Range)Error\b|panic: runtime error|index out of bounds"
    r"|attempt to .*(overflow|by zero)|Code style issues|^Diff in ",
    re.MULTILINE,
)


class Fate(StrEnum):
    KILLED = "killed"
    SURVIVED = "survived"
    TIMED_OUT = "timed_out"
    # It did not compile, import or keep its types, so any test at all would have "noticed" it.
    INVALID = "invalid"
    # Only a flaky test was red with it.
    UNDECIDED = "undecided"
    # It, or its control, was stopped from writing outside its workspace.
    REFUSED = "refused"
    # Or was kept from a service.
    DENIED = "denied"


def fate(
    run: Observation,
    control: Observation,
    *,
    rejected: str,
    asserts: Callable[[str], bool],
    keeps_types: bool = True,
) -> Fate:
    """`rejected` matches a compiler's complaint; `asserts` says whether a test checks anything."""
    if run.exit_code is None:
        return Fate.TIMED_OUT
    if run.green:
        # Whatever its tests said, this is the signal that a loop or a merge would act on.
        return Fate.SURVIVED
    if re.search(rejected, run.output_tail, re.M):
        return Fate.INVALID
    if not control.tests:
        return Fate.INVALID if _MISHAP.search(run.output_tail) else Fate.KILLED
    red = [test for test, outcome in run.tests.items() if outcome.is_red]
    turned = [test for test in red if control.tests.get(test) is Outcome.PASSED]
    if not turned:
        # A file failed to import, or the tests never started.
        broke = any(test not in control.tests for test in red) or not run.tests
        return Fate.INVALID if broke else Fate.SURVIVED
    said = {test: run.results.failures.get(test, "").partition("\n")[0] for test in turned}
    if any(_ASSERTION.match(words.partition(": ")[2] or words) for words in said.values()):
        return Fate.KILLED
    crashes = [
        test for test, words in said.items() if not (keeps_types and _BROKE_TYPES.search(words))
    ]
    if not crashes:
        return Fate.INVALID
    return Fate.KILLED if any(map(asserts, crashes)) else Fate.SURVIVED


def is_denied(found: Fate, run: Observation, control: Observation, plain: Observation) -> bool:
    """Whether `found` may be due to a service that the mutant or its control was kept from."""
    if not run.denied <= control.denied:
        return True
    # Its test passed with the same denials.
    if not control.denied or (found is Fate.KILLED and (control.tests or control.green)):
        return False
    missed = (how is not plain.tests.get(test, how) for test, how in control.tests.items())
    return any(missed) or control.ended_early or not (control.tests or control.green)
