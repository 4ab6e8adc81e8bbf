"""The property under control, and what one run says of it."""

from dataclasses import dataclass, field, replace

from greenproof.engine.trial import Trial, Witness
from greenproof.rules.bundle import witness_id
from greenproof.rules.conditions import Conditions
from greenproof.rules.observation import Observation, Outcome, fatal_signal
from greenproof.rules.obstacles import obstacle
from greenproof.rules.pilot import Pilot
from greenproof.rules.test_ids import TestId, by_file

_FINE = (Outcome.PASSED, Outcome.XFAILED, Outcome.XPASSED)


@dataclass(kw_only=True)
class Property:
    witness: Witness
    # The tests of each run, with the witness's last. None: the check as it is.
    order: tuple[str, ...] | None = None
    pilot: Pilot = field(default_factory=Pilot)
    # It was seen to fail only beside other runs, which may have been the cause.
    only_in_a_crowd: bool = False

    def id(self, command: str) -> str:
        return witness_id(self.witness.test or command, self.witness.seed, self.witness.input)

    def trial(self, drawn: Conditions) -> Trial:
        seed = drawn.seed if self.witness.seed is None else self.witness.seed
        return Trial(conditions=replace(drawn, seed=seed, order=self.order), witness=self.witness)

    def passed(self, run: Observation) -> bool | None:
        """None: the run never came to it."""
        test = self.witness.test
        if test is None:
            died = run.exit_code is None or fatal_signal(run.exit_code)
            return None if obstacle(run) and not died else run.clean
        if test in run.tests:
            return None if run.tests[test] is Outcome.SKIPPED else run.tests[test] in _FINE
        if run.tests.get(TestId(test).file) is Outcome.ERROR:
            return False
        # A file or a subtest has an outcome of its own only when it fails.
        parent = test.partition("[subtest ")[0]
        if parent in run.tests or test in by_file(run.tests):
            return True
        return None
