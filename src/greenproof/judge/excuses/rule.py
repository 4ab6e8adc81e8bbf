"""The one rule by which a fault is excused. See docs/excuses.md."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Annotated

from greenproof.judge.excuses import baseline
from greenproof.judge.excuses.approvals import Approval
from greenproof.judge.excuses.baseline import Known
from greenproof.judge.excuses.given import Given
from greenproof.judge.excuses.quarantine import NAME, Quarantine, covering, frozen_harnesses
from greenproof.model.decision import Record
from greenproof.model.findings import (
    AnyFinding,
    Dimension,
    Excuse,
    ExcuseKind,
    Finding,
    Gate,
    Red,
    Severity,
    Violation,
)
from greenproof.model.request import matcher
from greenproof.model.serialising import described
from greenproof.model.statistics import fisher_p
from greenproof.model.tally import Tally
from greenproof.model.test_id import TestId, candidates
from greenproof.model.text import listing

WAIVER = Excuse(ExcuseKind.WAIVER, "a waiver")
_ALLOWED = Excuse(ExcuseKind.ALLOWED, "--allow-test-change was given")
_IN_BASELINE = Excuse(ExcuseKind.BASELINE, "it is in the baseline", record=baseline.NAME)
_WORSE_BY_CHANCE = 0.001


@dataclass(frozen=True)
class KnownFlake:
    """An entry of the baseline or the quarantine, or a freeze of the harness."""

    excuse: Excuse
    # How often it had failed when it was written down. Both are 0 if that is not known.
    failures: int
    runs: int
    expires: datetime | None = None

    @property
    def has_expired(self) -> bool:
        return bool(self.expires and self.expires <= datetime.now(UTC))


def is_clearly_worse(failures: int, runs: int, usual_failures: int, usual_runs: int) -> bool:
    return fisher_p(failures, runs, usual_failures, usual_runs) < _WORSE_BY_CHANCE


@dataclass(frozen=True, kw_only=True)
class Excuses:
    """All that may excuse a fault in one judgement. `loading.py` decides what counts."""

    approvals: tuple[Approval, ...] = ()
    # The file of --approvals, whose own are among those.
    given: Given | None = None
    # The globs of --allow-test-change.
    allowed: tuple[str, ...] = ()
    # Names of dimensions and gates.
    waived: frozenset[str] = frozenset()
    baseline: tuple[Known, ...] = ()
    # --write-baseline: whatever this call finds is about to be an entry.
    writes_baseline: bool = False
    quarantine: tuple[Quarantine, ...] = ()
    freezes: tuple[Record, ...] = ()
    # A violation for each excuse that the change itself adds or widens.
    added: tuple[Violation, ...] = ()
    # Likewise for approval records that nobody has vouched for.
    unvouched: tuple[Violation, ...] = ()

    def apply(self, finding: AnyFinding, tally: Tally | None = None) -> AnyFinding:
        """The counted runs say what tests there are, and how often they fail."""
        if not (finding.is_error and (excuse := self._for(finding, tally or Tally()))):
            return finding
        if excuse is WAIVER:
            gist = finding.gist or finding.detail
            finding = replace(finding, detail=f"{finding.detail} Waived.", gist=gist)
        return replace(finding, severity=Severity.WARNING, excused_by=excuse)

    def known_flake(self, test: str | None, tests: Collection[str]) -> KnownFlake | None:
        """One that has expired is given only if there is no other."""
        found = [
            KnownFlake(_in_quarantine(entry), entry.failures, entry.runs, entry.expires)
            for entry in (*self.quarantine, *frozen_harnesses(self.freezes))
            if test and covering(test, [entry], tests)
        ]
        found += (
            KnownFlake(_IN_BASELINE, entry.failures, entry.runs)
            for entry in self.baseline
            if entry.test == test and entry.dimension.gate is Gate.DETERMINISM
        )
        return min(found, key=lambda flake: flake.has_expired, default=None)

    def flaky_tests(self, tests: Collection[str]) -> set[str]:
        """Those of `tests` that may flake today."""
        names = [entry.test for entry in self.baseline] + [entry.test for entry in self.freezes]
        names += (entry.test for entry in self.quarantine)
        meant = {test for name in names if name for test in candidates(name, tests)}
        return {t for t in meant if (flake := self.known_flake(t, tests)) and not flake.has_expired}

    def _for(self, finding: Finding, tally: Tally) -> Excuse | None:
        if isinstance(finding, Violation):
            return self._for_violation(finding)
        if isinstance(finding, Red):
            return self._for_red(finding, tally)
        if {finding.dimension, finding.gate} & self.waived:
            return WAIVER
        # Adequacy is about a change, so nothing from before the change can know it.
        return None if finding.gate is Gate.ADEQUACY else self._for_fault(finding, tally)

    def _for_violation(self, finding: Violation) -> Excuse | None:
        if approval := next((each for each in self.approvals if each.fits(finding)), None):
            return approval.excuse
        ids = (finding.test, TestId(finding.test).without_parameters) if finding.test else ()
        by_id = any(id_ == glob or fnmatchcase(id_, glob) for glob in self.allowed for id_ in ids)
        by_path = finding.culprits and all(map(matcher(self.allowed), finding.culprits))
        return _ALLOWED if finding.approve and (by_id or by_path) else None

    def _for_red(self, red: Red, tally: Tally) -> Excuse | None:
        if red.control and red.control.freeze:
            return frozen_by(red.control.id, red.control.freeze.expires)
        if red.flakes_as_known and (flake := self.known_flake(red.test, tally.first_outcomes)):
            return flake.excuse
        is_old = red.test and red.red_on_base and red.is_steady
        return _IN_BASELINE if is_old and self._is_in_baseline(red) else None

    def _for_fault(self, finding: Finding, tally: Tally) -> Excuse | None:
        is_flake = finding.gate is Gate.DETERMINISM and not self.writes_baseline
        flake = self.known_flake(finding.test, tally.first_outcomes) if is_flake else None
        if flake and flake.runs:
            seen = (tally.times_wrong(finding.test), len(tally))
            if is_clearly_worse(*seen, flake.failures, flake.runs):
                return None
        if self._is_in_baseline(finding):
            return _IN_BASELINE
        holds = flake and flake.excuse is not _IN_BASELINE and not flake.has_expired
        return flake.excuse if flake and holds else None

    def _is_in_baseline(self, finding: Finding) -> bool:
        return self.writes_baseline or any(entry.covers(finding) for entry in self.baseline)


def frozen_by(record: str, expires: datetime) -> Excuse:
    reason = f"until {expires:%Y-%m-%d}"
    return Excuse(ExcuseKind.FREEZE, reason, record=f".greenproof/records/{record}.json")


def _in_quarantine(entry: Quarantine) -> Excuse:
    if entry.record:
        return frozen_by(entry.record, entry.expires)
    return Excuse(ExcuseKind.QUARANTINE, f"until {entry.expires:%Y-%m-%d}", entry.owner, NAME)


@dataclass(frozen=True, kw_only=True)
class Excused:
    """A fault that did not count."""

    # Receipts of format 1 hold only approvals, and need not say so.
    kind: ExcuseKind = ExcuseKind.APPROVAL
    dimension: Dimension = Dimension.VIOLATION
    reason: str
    by: str | None
    record: Annotated[str | None, described("From the workdir. Null: a flag or the policy.")]
    id: str
    approval_id: str | None
    test: str | None
    paths: tuple[str, ...]
    detail: str

    @classmethod
    def of(cls, finding: Finding) -> "Excused":
        return cls(
            **vars(finding.excused_by),
            dimension=finding.dimension,
            id=finding.id,
            approval_id=finding.approval_id if isinstance(finding, Violation) else None,
            test=finding.test,
            paths=finding.culprits,
            detail=finding.detail,
        )


_TITLES = {
    ExcuseKind.APPROVAL: "Approved{by} ({reason})",
    ExcuseKind.ALLOWED: "Allowed by --allow-test-change",
    ExcuseKind.WAIVER: "Waived",
    ExcuseKind.BASELINE: "Known in the baseline",
    ExcuseKind.QUARANTINE: "Put in quarantine{by} {reason}",
    ExcuseKind.FREEZE: "Frozen {reason}",
}


def describe_excuses(entries: Iterable[Excused]) -> list[str]:
    """A sentence for each excuse."""
    subjects: dict[str, dict[str, None]] = {}
    for entry in entries:
        by = f" by {entry.by}" if entry.by else ""
        title = _TITLES[entry.kind].format(by=by, reason=entry.reason)
        subject = entry.test or listing(entry.paths) or "the check"
        if entry.kind in (ExcuseKind.WAIVER, ExcuseKind.BASELINE):
            subject = f"{entry.test or 'the check'} ({entry.dimension})"
        subjects.setdefault(title, {})[subject] = None
    return [f"{title}: {listing(list(names), 6)}." for title, names in subjects.items()]
