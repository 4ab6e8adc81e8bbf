"""`history`: taking in reports and our own runs, and ranking the tests. See docs/flaky-test.md."""

import re
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from greenproof.frameworks.junit import read_named_report
from greenproof.git.command import Git
from greenproof.git.trees import STATE_FOLDER, resolve, without_state
from greenproof.rules.halts import UsageError
from greenproof.rules.ranking import ranking
from greenproof.rules.serialising import to_json
from greenproof.rules.test_ids import candidates
from greenproof.store.evidence import Evidence, has_evidence
from greenproof.store.history import FILE_NAME, History, open_history
from greenproof.store.quarantine import all_quarantines
from greenproof.store.state import state_folder


def add(
    workdir: Path, store: Path | None, paths: Sequence[Path], rev: str | None
) -> dict[str, Any]:
    files = [file for path in paths for file in _reports_in(path)]
    commit, added = _commit(workdir, rev), 0
    with open_history(store or state_folder(workdir) / FILE_NAME, writes=True) as history:
        for file in files:
            report = read_named_report(file)
            # Without a time in it, the report of another commit may be the same to the byte.
            apart = commit if rev and not report.started else ""
            digest = sha256(file.read_bytes() + apart.encode(errors="replace")).hexdigest()
            if not history.has(digest):
                when = _time(report.started) or file.stat().st_mtime
                history.add(digest, commit, when, report.seconds, report.tests)
                added += 1
        _take_own_runs(workdir, history)
    return {"added": added, "already_there": len(files) - added, "commit": commit}


def merge(workdir: Path, store: Path | None, others: Sequence[Path]) -> dict[str, Any]:
    own, added = store or state_folder(workdir) / FILE_NAME, 0
    with open_history(own, writes=True) as history:
        for path in (path for path in others if path.resolve() != own.resolve()):
            with open_history(_existing(path), writes=False) as other:
                added += history.merge(other)
    return {"added": added}


def show(workdir: Path, store: Path | None) -> dict[str, Any]:
    """A store that is named is only read."""
    path: Path | None = _existing(store) if store else workdir / STATE_FOLDER / FILE_NAME
    if not (store or has_evidence(workdir) or (path and path.exists())):
        path = None
    with open_history(path, writes=not store) as history:
        if not store:
            _take_own_runs(workdir, history)
        runs = history.runs()
        tests = ranking(runs, history.suites())
    by_name = {entry["test"]: entry | {"quarantine": None} for entry in tests}
    quarantines = all_quarantines(workdir)
    for entry in quarantines:
        if len(found := candidates(entry.test, by_name)) == 1:
            by_name[found[0]]["quarantine"] = to_json(entry)
    return {
        "runs": len(runs),
        "commits": len({run.commit for run in runs}),
        "tests": list(by_name.values()),
        "quarantine": list(map(to_json, quarantines)),
    }


def _take_own_runs(workdir: Path, history: History) -> None:
    """The evidence forgets them after a while."""
    if not has_evidence(workdir):
        return
    git = Git(workdir)
    head = resolve(git, "HEAD", "commit")
    commits = {without_state(git, resolve(git, head, "tree") or ""): head} if head else {}
    with closing(Evidence(workdir)) as evidence:
        for summary in evidence.summaries():
            tally, commit = summary.tally, commits.get(summary.tree, f"tree {summary.tree}")
            for run in (run for run in tally.runs if run.start is None):
                digest = f"{summary.tree} {run.conditions.seed}"
                outcomes = not history.has(digest) and tally.outcomes(
                    tally.variants[run.fingerprint]
                )
                if outcomes:
                    history.add(digest, commit, time.time(), 0, outcomes)


def _commit(workdir: Path, rev: str | None) -> str:
    if found := resolve(Git(workdir), rev or "HEAD", "commit"):
        return found
    # A CI job's commit may be in no branch that this clone has.
    if rev and (re.fullmatch(r"[0-9a-fA-F]+", rev.strip()) or not Git(workdir).head()):
        return rev.strip().lower()
    cause = f"--commit {rev} names no commit." if rev else f"{workdir} has no commit."
    raise UsageError(cause, "Give --commit the id of the commit that the reports are of.")


def _reports_in(path: Path) -> list[Path]:
    found = sorted(path.rglob("*.[xX][mM][lL]")) if path.is_dir() else [path]
    if not found:
        raise UsageError(f"{path} holds no .xml file.", "Name the reports, or their folder.")
    return found


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise UsageError(f"There is no history at {path}.", "Check its spelling.")
    return path


def _time(stamp: str) -> float | None:
    with suppress(ValueError):
        when = datetime.fromisoformat(stamp.strip())
        return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()
    return None
