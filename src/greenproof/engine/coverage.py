"""Collecting which lines a run ran, from coverage tools and from our own probes."""

import marshal
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from greenproof.engine.trial import Probes
from greenproof.engine.workspaces.base import Workspace
from greenproof.guest import plan
from greenproof.guest.plan import COVERAGE_FILE
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import Coverage, Reach
from greenproof.toolchains.coverage_reports import read_coverage_report

# What Jest, Vitest and Go write when the guest asks them to.
_FROM_RUNNERS = "*.covered"
# See `toolchains/markers.py`.
_FROM_MARKERS = "reached"
_READERS = {number: side for side, number in plan.READERS.items()}


class CoverageWatch:
    """Made before the run, so that nothing older is read as the run's."""

    def __init__(
        self, workspace: Workspace, folder: Path, paths: Sequence[str], report: str | None
    ) -> None:
        self._workspace, self._folder, self._paths = workspace, folder, frozenset(paths)
        self._report = workspace.workdir / report if report else None
        self._before = self._stamp()
        for old in (*folder.glob(f"{COVERAGE_FILE}*"), *folder.glob(_FROM_RUNNERS)):
            old.unlink()
        (folder / _FROM_MARKERS).unlink(missing_ok=True)

    def coverage(self) -> Coverage:
        markers = self._folder / _FROM_MARKERS
        return Coverage(
            python=self._from_python(),
            reported=self._from_report(),
            markers=frozenset(markers.read_text().split() if markers.exists() else ()),
        )

    def _stamp(self) -> int | None:
        return self._report.stat().st_ctime_ns if self._report and self._report.is_file() else None

    def _from_report(self) -> dict[str, dict[int, bool]] | None:
        if not self._report:
            lines: dict[str, dict[int, bool]] = {}
            for report in self._folder.glob(_FROM_RUNNERS):
                # A run that failed to build leaves an empty one.
                with suppress(GreenproofError):
                    for path, hits in self._read(report).items():
                        known = lines.setdefault(path, {})
                        known |= {line: ran or known.get(line, False) for line, ran in hits.items()}
            return lines or None
        if self._stamp() in (None, self._before):
            raise GreenproofError(
                Reason.EXECUTION_FAILURE,
                f"The check wrote no coverage report at {self._report.name}.",
                "Give --coverage-file the path that the check writes, relative to the workdir.",
            )
        home = os.path.relpath(self._report.parent, self._workspace.workdir)
        return self._read(self._report, home)

    def _read(self, report: Path, home: str = ".") -> dict[str, dict[int, bool]]:
        template = self._workspace.template
        folder = str(template.subfolder)
        return read_coverage_report(report, self._paths, template.files, folder, home)

    def _from_python(self) -> dict[str, dict[int, set[str]]] | None:
        if not (self._folder / f"{COVERAGE_FILE}-started").exists():
            return None
        # Slow to import, and most commands never need it.
        from coverage import CoverageData, CoverageException

        lines: dict[str, dict[int, set[str]]] = {}
        for file in self._folder.glob(f"{COVERAGE_FILE}.*"):
            # A child that was killed while it saved, as a pool's workers are, leaves half a file.
            with suppress(CoverageException), closing(CoverageData(str(file))) as data:
                data.read()
                for measured in data.measured_files():
                    path = measured.removeprefix(f"{self._workspace.true_root}/")
                    for line, tests in data.contexts_by_lineno(measured).items():
                        lines.setdefault(path, {}).setdefault(line, set()).update(tests)
        return lines


def read_probes(folder: Path, probes: Probes) -> Reach | None:
    """None: no Python of the run was within our reach."""
    log = folder / plan.PROBES_FILE
    if not log.exists():
        return None
    reach = Reach()
    for test, hits in _records(log):
        for number, line, count in hits:
            path = probes[number][0]
            if line == plan.UNCOUNTED:
                reach.uncounted.add(path)
                continue
            if line in _READERS:
                reach.readers.setdefault(path, set()).add(_READERS[line])
                continue
            lines = reach.counts.setdefault(path, {})
            if line != plan.IMPORTED:
                lines.setdefault(line, {}).setdefault(test, []).append(count)
    log.unlink()
    return reach


def _records(log: Path) -> Iterator[tuple[str, list[tuple[int, int, int]]]]:
    # A kill can cut the last one short.
    with log.open("rb") as file, suppress(EOFError, ValueError):
        while True:
            yield marshal.load(file)
