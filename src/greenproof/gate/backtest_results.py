"""What the gate said of old commits, and what that adds up to."""

import math
import re
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from greenproof.model.findings import Dimension, Finding
from greenproof.model.verdict import Verdict

_DOCS = re.compile(
    r"(^|/)docs?/|\.(md|rst|adoc)$"
    r"|(^|/)(README|CHANGELOG|CHANGES|NEWS|HISTORY|AUTHORS|CONTRIBUTORS|LICEN[CS]E)(\.txt)?$",
    re.IGNORECASE,
)
_COMMITS_A_PLAIN_RUN = 5
_SUITE_GROWTH = 0.1


class Outcome(StrEnum):
    PASSED = "passed"
    BLOCKED = "blocked"
    # These two say nothing about the gate, and are counted apart.
    ALREADY_RED = "already_red"
    CANNOT_RUN = "cannot_run"


@dataclass(frozen=True, kw_only=True)
class JudgedCommit:
    commit: str
    subject: str
    outcome: Outcome
    verdict: Verdict
    why: str
    docs_only: bool
    seconds: float
    # Of the check's first run.
    tests: int = 0
    plain_seconds: float | None = None
    # The commit on which the plain run was timed.
    plain_commit: str | None = None

    @property
    def counts(self) -> bool:
        return self.outcome in (Outcome.PASSED, Outcome.BLOCKED)

    @property
    def blocked(self) -> bool:
        return self.outcome is Outcome.BLOCKED

    @property
    def cost(self) -> float | None:
        return self.seconds / self.plain_seconds if self.plain_seconds else None

    @property
    def blocking(self) -> list[Finding]:
        return [finding for finding in self.verdict.findings if self.blocked and finding.is_error]

    @property
    def changes_old_test(self) -> bool:
        """An old test fails on the new code, and nothing but old tests blocks the commit."""
        found = self.blocking
        only_old_tests = all(f.dimension is Dimension.VIOLATION and f.test for f in found)
        return only_old_tests and any(finding.failure for finding in found)

    def to_json(self) -> dict[str, Any]:
        verdict, keys = self.verdict, self.verdict.to_json()
        return {
            "commit": self.commit,
            "subject": self.subject,
            "outcome": self.outcome,
            "exit_code": verdict.exit_code,
            "halt_reason": verdict.reason,
            "blocked": self.blocked,
            "detail": self.why,
            "findings": list(map(_finding_keys, verdict.findings)),
            "warnings": verdict.warnings,
            "error_output": verdict.error.output if verdict.error else "",
            "changes_old_test": self.changes_old_test,
            "docs_only": self.docs_only,
            "seconds": _rounded(self.seconds),
            "plain_seconds": _rounded(self.plain_seconds),
            "plain_commit": self.plain_commit,
            "cost": _rounded(self.cost),
            "steps": keys.get("cost", []),
            "proof": keys.get("proof"),
        }


@dataclass
class Backtest:
    check: str
    commits: list[JudgedCommit] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def counted(self) -> list[JudgedCommit]:
        return [commit for commit in self.commits if commit.counts]

    @property
    def blocked(self) -> list[JudgedCommit]:
        return [commit for commit in self.commits if commit.blocked]

    @property
    def median_cost(self) -> float | None:
        return statistics.median(self._costs) if self._costs else None

    @property
    def p90_cost(self) -> float | None:
        """The least that nine commits in ten stay within."""
        return self._costs[math.ceil(9 * len(self._costs) / 10) - 1] if self._costs else None

    @property
    def _costs(self) -> list[float]:
        return sorted(filter(None, (commit.cost for commit in self.commits)))

    def timed_like(self, tests: int) -> JudgedCommit | None:
        """The commit whose plain run may stand for that of the next, which has so many tests."""
        recent = reversed(self.counted[1 - _COMMITS_A_PLAIN_RUN :])
        timed = next((commit for commit in recent if commit.plain_commit == commit.commit), None)
        return timed if timed and abs(tests - timed.tests) <= _SUITE_GROWTH * timed.tests else None

    def to_json(self) -> dict[str, Any]:
        counted, blocked = len(self.counted), self.blocked
        return {
            "check": self.check,
            "commits": [commit.to_json() for commit in self.commits],
            "judged_commits": counted,
            "unjudged_commits": len(self.commits) - counted,
            "blocked": len(blocked) / counted if counted else None,
            "blocked_commits": len(blocked),
            "old_test_commits": sum(commit.changes_old_test for commit in blocked),
            "median_cost": _rounded(self.median_cost),
            "p90_cost": _rounded(self.p90_cost),
        }


def only_docs(paths: Collection[str]) -> bool:
    return bool(paths) and all(map(_DOCS.search, paths))


def _finding_keys(finding: Finding) -> dict[str, str | Sequence[str] | None]:
    """Without its record or commands, which were for a checkout that is gone."""
    names = ("id", "test", "dimension", "severity", "culprits", "detail", "failure")
    return {name: getattr(finding, name) for name in names}


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 3)
