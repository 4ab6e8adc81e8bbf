"""A person's leave for one test to flake for a while. See docs/flaky-test.md."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from greenproof.rules.test_ids import candidates

NAME = "greenproof-quarantine.json"


@dataclass(frozen=True, kw_only=True)
class Quarantine:
    """An entry of the file, or a harness freeze. The gate holds both to the same terms."""

    test: str
    owner: str
    expires: datetime
    reason: str = ""
    # How often it had failed when this was written. With no runs, the gate measures the base.
    failures: int = 0
    runs: int = 0
    # The id of a harness freeze.
    record: str | None = None

    @property
    def has_expired(self) -> bool:
        return self.expires <= datetime.now(UTC)

    def is_within(self, others: Iterable["Quarantine"]) -> bool:
        """Whether it excuses nothing that they do not."""
        terms = (self.test, self.failures, self.runs)
        return any(
            terms == (o.test, o.failures, o.runs) and self.expires <= o.expires for o in others
        )

    def to_json(self) -> dict[str, Any]:
        dates = {"expires": self.expires.isoformat(timespec="seconds"), "expired": self.has_expired}
        return vars(self) | dates


def covering(test: str, entries: Iterable[Quarantine], known: Collection[str]) -> Quarantine | None:
    """An entry that could mean several of the known tests covers none."""
    return next((entry for entry in entries if candidates(entry.test, known) == [test]), None)
