"""What is kept under .greenproof: decisions, freezes and evidence."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from greenproof.flakes.revert.case import classify_bundle, waive_harness
from greenproof.flakes.revert.verdict import control_verdict
from greenproof.judge.excuses.records import Records, Standing, State
from greenproof.measure.evidence.store import Evidence, Summary, clear_evidence, has_evidence
from greenproof.model.errors import Reason
from greenproof.model.request import DEFAULT_EXPIRY
from greenproof.model.verdict import Verdict


def classify(workdir: Path, bundle: dict[str, Any], expires: float | None) -> Verdict:
    return control_verdict(classify_bundle(bundle, workdir, expires or DEFAULT_EXPIRY))


def freeze_harness(workdir: Path, record: str, expires: float | None) -> Verdict:
    return control_verdict(waive_harness(record, workdir, expires or DEFAULT_EXPIRY))


def lift_freeze(workdir: Path, record: str) -> str:
    """Returns its id."""
    records = Records(workdir)
    records.lift(name := records.find(record).id)
    return name


def freezes(workdir: Path) -> tuple[list[dict[str, Any]], Reason | None]:
    """Each one's keys, and why an audit would fail."""
    records = Records(workdir)
    standings = records.standings()
    states = {standing.state for standing in standings} - {State.VALID}
    reason = (
        Reason.METRIC_INTEGRITY_VIOLATION if State.EDITED in states else Reason.OBJECTIVE_UNVERIFIED
    )
    return [_freeze_keys(s, records.path(s.id)) for s in standings], reason if states else None


def evidence(workdir: Path) -> list[dict[str, Any]]:
    if not has_evidence(workdir):
        return []
    with closing(Evidence(workdir)) as store:
        return list(map(_evidence_keys, store.summaries()))


def forget_evidence(workdir: Path) -> bool:
    """Returns whether there was any."""
    found = has_evidence(workdir)
    clear_evidence(workdir)
    return found


def _freeze_keys(standing: Standing, path: Path) -> dict[str, Any]:
    record = standing.record
    freeze = record and record.freeze
    return {
        "id": standing.id,
        "state": standing.state,
        "detail": standing.detail,
        "record": str(path),
        "scope": freeze and freeze.scope,
        "test": record and record.test,
        "witness_id": record and record.witness_id,
        "patch_id": record.patch_id if record and freeze and freeze.scope == "patch" else None,
        "expires": freeze and freeze.expires.isoformat(),
    }


def _evidence_keys(summary: Summary) -> dict[str, Any]:
    tally = summary.tally
    return {
        "tree": summary.tree,
        "check": summary.command,
        "runs": len(tally),
        "process_starts": tally.starts()[1],
        "flake_count": tally.flakes,
        "flaky_tests": tally.flaky_tests(),
        "faulty": summary.faulty,
        "expires": datetime.fromtimestamp(summary.expires, UTC).isoformat(timespec="seconds"),
    }
