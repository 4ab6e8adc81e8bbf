"""`quarantine`. See docs/flaky-tests.md."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from greenproof.flakes import history
from greenproof.judge.excuses.quarantine import Quarantine, all_quarantines, write_quarantine
from greenproof.judge.excuses.records import Records
from greenproof.model.errors import UsageError
from greenproof.model.request import DEFAULT_EXPIRY
from greenproof.model.serialising import to_json
from greenproof.model.test_id import candidates, resolve, words_of

# With fewer runs on record, the gate measures the base instead.
_LEAST_RUNS = 20


def add(workdir: Path, test: str, options: Mapping[str, Any]) -> Quarantine:
    if not words_of(test):
        raise UsageError("No test was named.", "Give its id, as the runner or its report has it.")
    if not options.get("owner", "").strip():
        raise UsageError(
            "A quarantine needs an owner.", "Add --owner NAME: who will mend the test."
        )
    seen = {entry["test"]: entry for entry in history.show(workdir, None)["tests"]}
    past = seen[resolve(test, seen)] if candidates(test, seen) else {}
    failures = past.get("flaky_failures", 0)
    runs = round(failures / past["rate"]) if failures else 0
    lasts = timedelta(seconds=options.get("expires", DEFAULT_EXPIRY))
    entry = Quarantine(
        test=test.strip(),
        owner=options["owner"].strip(),
        expires=(datetime.now(UTC) + lasts).replace(microsecond=0),
        reason=options.get("reason", ""),
        failures=failures if runs >= _LEAST_RUNS else 0,
        runs=runs if runs >= _LEAST_RUNS else 0,
    )
    others = [e for e in all_quarantines(workdir) if words_of(e.test) != words_of(test)]
    write_quarantine(workdir, [*(other for other in others if not other.record), entry])
    return entry


def lift(workdir: Path, test: str) -> str:
    entries = all_quarantines(workdir)
    if not entries:
        raise UsageError("No test is in quarantine here.", "Check the folder.")
    name = resolve(test, {entry.test for entry in entries}, "The quarantine")
    for record in {entry.record for entry in entries if entry.test == name} - {None}:
        Records(workdir).lift(str(record))
    write_quarantine(workdir, [e for e in entries if e.test != name and not e.record])
    return name


def listed(workdir: Path) -> list[dict[str, Any]]:
    return list(map(to_json, all_quarantines(workdir)))
