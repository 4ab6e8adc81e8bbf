"""Whether a green was bought: comparing the tests at the start with those at the end."""

from collections import Counter

from greenproof.rules.harness import is_test_module
from greenproof.rules.observation import Observation, Outcome
from greenproof.rules.test_ids import TestId

_EXCUSED = (Outcome.SKIPPED, Outcome.XFAILED, Outcome.XPASSED)


def lost_tests(before: Observation, final: Observation, *, same_code: bool) -> dict[str, str]:
    """The tests that gave a verdict `before` and no longer do, with what became of each.

    With other code, a passing test may rightly have other parameters.
    """
    had, has = _cases(before), _cases(final)
    files = {TestId(test).file for test, how in final.tests.items() if how not in _EXCUSED}
    lost = {}
    for test, was in before.tests.items():
        now, function = final.tests.get(test), TestId(test).without_parameters
        if was in _EXCUSED or "[subtest " in test:
            continue
        if now in _EXCUSED:
            lost[test] = "is now skipped" if now is Outcome.SKIPPED else "is now marked xfail"
        elif now or final.ended_early:
            continue
        elif was is Outcome.ERROR and not TestId(test).is_single:
            if is_test_module(test) and test not in files:
                lost[test] = "no longer has a test that runs"
        elif has[function] < (had[function] if same_code or was.is_red else 1):
            lost[test] = "no longer runs"
    return lost


def _cases(run: Observation) -> Counter[str]:
    return Counter(
        TestId(test).without_parameters
        for test, how in run.tests.items()
        if how not in _EXCUSED and "[subtest " not in test
    )


def hidden_failures(restored: Observation, final: Observation) -> list[str]:
    """The old tests that fail on the final code, while the final tests do not say so."""
    hidden = []
    for test, old in restored.tests.items():
        now = final.tests.get(test)
        admitted = now.is_wrong if now else final.ended_early
        if old.is_wrong and not admitted:
            hidden.append(test)
    return hidden


def newly_skipped(start: Observation, final: Observation) -> list[str]:
    """Skipped tests of a file that could not be imported at the start, so we never saw them."""
    return [
        test
        for test, how in final.tests.items()
        if how in _EXCUSED and start.tests.get(TestId(test).file) is Outcome.ERROR
    ]
