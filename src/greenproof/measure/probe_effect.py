"""Making sure that a red in the first run is not the doing of our probes."""

from dataclasses import replace

from greenproof.engine.trial import Trial
from greenproof.frameworks.reader import can_choose_tests
from greenproof.measure.counter import Counter
from greenproof.measure.workbench import Workbench
from greenproof.rules.observation import Observation
from greenproof.rules.test_ids import are_single

# Whether each further run has probes. No flake that comes in every second or third run fits it.
_PATTERN = (False, True, True, False, False, True, False, True)


def run_if_probes_disturb(
    bench: Workbench, counter: Counter, first: Observation, probed: Trial
) -> Observation | None:
    """A run without probes, if runs with them steadily differ from it, as when a test reads its
    own bytecode. If runs differ by chance, those without probes are counted."""
    ran_probes = first.reach and any(
        lines and path in first.reach.counts for path, lines in probed.probes
    )
    if first.clean or not ran_probes or _fail_alone(bench, first):
        return None
    plain: list[Observation] = []
    for has_probes in _PATTERN:
        trial = replace(probed, conditions=bench.draw(), probes=probed.probes if has_probes else ())
        run = bench.engine.run_one(trial, bench.reference_mode)
        plain += [] if has_probes else [run]
        like_first = run.fingerprint == first.fingerprint
        if like_first != has_probes or plain[-1].fingerprint != plain[0].fingerprint:
            for run in plain:
                counter.offer(run)
            return None
    return plain[0]


def _fail_alone(bench: Workbench, first: Observation) -> bool:
    wrong = tuple(test for test, outcome in first.tests.items() if outcome.is_wrong)
    if not (wrong and can_choose_tests(first) and are_single(wrong)):
        return False
    run = bench.engine.run_one(
        Trial(conditions=replace(first.conditions, order=wrong)), bench.reference_mode
    )
    return all(run.tests.get(test) is first.tests[test] for test in wrong)
