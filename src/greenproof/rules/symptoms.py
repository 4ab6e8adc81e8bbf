"""How one run differs from another, narrowly enough to look for the same thing again."""

from dataclasses import dataclass

from greenproof.rules.observation import Observation, Outcome


@dataclass(frozen=True)
class Symptom:
    """One test with one outcome; without a test, the whole run's fingerprint."""

    test: str | None
    outcome: Outcome | None
    fingerprint: str

    def shown_by(self, run: Observation) -> bool:
        if self.test is None:
            return run.fingerprint != self.fingerprint
        return run.tests.get(self.test) is self.outcome


def goes_wrong(run: Observation, subject: str | None) -> bool:
    """Whether a test, or with None the whole check, failed in `run`."""
    if subject is None:
        return not run.green
    return subject in run.tests and run.tests[subject].is_wrong


def symptoms(run: Observation, reference: Observation) -> list[Symptom]:
    """The ways in which `run` departs from `reference`, failures first."""
    if run.fingerprint == reference.fingerprint:
        return []
    found = [
        Symptom(test, outcome, reference.fingerprint)
        for test, outcome in run.tests.items()
        if outcome is not reference.tests.get(test, outcome if not outcome.is_red else None)
    ]
    found.sort(key=lambda symptom: not (symptom.outcome and symptom.outcome.is_red))
    return found or [Symptom(None, None, reference.fingerprint)]
