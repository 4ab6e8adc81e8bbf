"""`history`: taking in reports and our own runs, and ranking the tests. See docs/flaky-tests.md."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from greenproof.flakes.history_store import FILE_NAME, History, PastRun, open_history
from greenproof.judge.excuses.quarantine import all_quarantines
from greenproof.measure.evidence.store import Evidence, has_evidence
from greenproof.model.errors import UsageError
from greenproof.model.observation import Outcome
from greenproof.model.serialising import to_json
from greenproof.model.statistics import upper_bound
from greenproof.model.test_id import candidates
from greenproof.repo.git import Git
from greenproof.repo.stored import state_folder
from greenproof.repo.trees import STATE_FOLDER, resolve, without_state
from greenproof.toolchains.junit import read_named_report

RECENT_RUNS = 60
_CONFIDENCE = 0.975
# A test's timeline holds a byte for each run: its place here, or 0 where it did not run.
_MARKS = (None, Outcome.PASSED, Outcome.FAILED, Outcome.RETRIED)
_PASSED, _FAILED, _RETRIED = 1, 2, 3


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


def ranking(
    runs: Sequence[PastRun], suites: Iterable[tuple[int, Mapping[str, str]]]
) -> list[dict[str, Any]]:
    """`runs` are the oldest first. A suite gives each test's name by its key."""
    timelines, names, counts = _timelines(runs, suites)
    flakes = {key: _flakes(marks, runs) for key, marks in timelines.items()}
    # A run that went red by chance was wasted, and the tests that made it so share the loss.
    sharers = Counter(n for key, (wrong, _) in flakes.items() for n in wrong)
    entries = []
    for key, name in names.items():
        marks, (wrong, judged) = timelines.get(key), flakes.get(key, ([], counts[key]))
        lost = (runs[n].seconds / sharers[n] for n in wrong if marks and marks[n] == _FAILED)
        ran = [_MARKS[mark] for mark in marks or () if mark]
        entries.append(
            {
                "test": name,
                "runs": len(ran) if marks else counts[key],
                "failures": len(ran) - ran.count(Outcome.PASSED),
                "flaky": bool(wrong),
                "flaky_failures": len(wrong),
                "flaky_commits": len({runs[number].commit for number in wrong}),
                "rate": len(wrong) / judged if judged else 0.0,
                "interval": _interval(len(wrong), judged),
                "first_seen": _date(runs[wrong[0]].time) if wrong else None,
                "last_seen": _date(runs[wrong[-1]].time) if wrong else None,
                "seconds_lost": round(sum(lost), 3),
                "recent": ran[-RECENT_RUNS:] if wrong else [],
            }
        )
    return sorted(entries, key=lambda e: (-e["interval"][0], -e["failures"], e["test"]))


def _timelines(
    runs: Sequence[PastRun], suites: Iterable[tuple[int, Mapping[str, str]]]
) -> tuple[dict[str, bytearray], dict[str, str], Counter[str]]:
    """Only a test that did not always pass needs one. For the others, a count will do."""
    troubled = {key for run in runs for key in run.exceptions}
    timelines = {key: bytearray(len(runs)) for key in troubled}
    names, counts, by_suite = dict[str, str](), Counter[str](), defaultdict(list)
    for number, run in enumerate(runs):
        by_suite[run.suite].append(number)
    for suite, tests in suites:
        names.update(tests)
        counts.update(dict.fromkeys(tests, len(by_suite[suite])))
        for key in timelines.keys() & tests.keys():
            for number in by_suite[suite]:
                timelines[key][number] = _PASSED
    for number, run in enumerate(runs):
        for key, outcome in run.exceptions.items():
            is_red, is_retried = Outcome(outcome).is_red, outcome == Outcome.RETRIED
            timelines[key][number] = _FAILED if is_red else _RETRIED * is_retried
    return timelines, names, counts


def _flakes(marks: bytearray, runs: Sequence[PastRun]) -> tuple[list[int], int]:
    """The runs in which it flaked, and how many there were on commits where it can pass."""
    passing = {run.commit for run, mark in zip(runs, marks, strict=True) if mark & _PASSED}
    judged = [n for n, mark in enumerate(marks) if mark and runs[n].commit in passing]
    return [number for number in judged if marks[number] != _PASSED], len(judged)


def _interval(flakes: int, runs: int) -> tuple[float, float]:
    low = 1 - upper_bound(runs - flakes, runs, _CONFIDENCE) if flakes else 0.0
    return low, upper_bound(flakes, runs, _CONFIDENCE)


def _date(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")
