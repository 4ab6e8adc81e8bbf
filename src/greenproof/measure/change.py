"""The change under judgement. Each view of it is worked out at most once."""

import os
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import Overlay, Probes, Trial
from greenproof.measure.base_run import BaseRun, with_the_rest, without_what_passes
from greenproof.measure.changed_code import ChangedCode, read_changed_code
from greenproof.measure.context import RunContext
from greenproof.measure.workbench import Workbench
from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.model.observation import Observation, Outcome
from greenproof.model.test_id import TestId, by_file
from greenproof.repo.bases import Base, base_at
from greenproof.repo.changes import changed_paths, patch_id
from greenproof.repo.history import is_ancestor
from greenproof.repo.snapshot import Snapshot
from greenproof.repo.trees import (
    check_out,
    differences,
    file_differences,
    graft,
    read_file,
    resolve,
)
from greenproof.toolchains.inline_tests import changed_inline_tests, with_tests_of
from greenproof.toolchains.known import (
    LOCKFILES,
    is_code,
    is_doc,
    is_of_tests,
    is_setting,
    is_test_module,
    language_of,
    toolchain_of,
)
from greenproof.toolchains.pragmas import without_added_pragmas
from greenproof.toolchains.source import Source

_SLOWDOWN_UNDER_COVERAGE = 10
# Beyond this many changed files, as after an import of vendored code, none is probed.
MAX_PROBED_FILES = 2000


@dataclass(frozen=True, kw_only=True)
class Patch:
    base: Base
    tree: str
    id: str
    revert_id: str
    revert_tree: str
    # What taking the patch out changes, as `repo.trees.file_differences` gives it.
    reverted: dict[str, str]

    @property
    def lockfiles(self) -> list[str]:
        return list(filter(LOCKFILES.search, self.reverted))


def capture_patch(bench: Workbench, base: Base, keep: tuple[str, ...]) -> Patch:
    snapshot = bench.snapshot
    changes = differences(snapshot.git, base.tree, snapshot.tree)
    kept: set[str] = set()
    for given in keep:
        named = os.path.relpath(snapshot.workdir / given, snapshot.root)
        found = [path for path in changes if named == "." or f"{path}/".startswith(f"{named}/")]
        if not found:
            raise UsageError(
                f"--keep {given} names nothing that changed since {base.name}.",
                "Give a changed file or its folder, from the workdir.",
            )
        kept.update(found)
    tree = graft(snapshot.git, base.tree, snapshot.tree, kept) if kept else base.tree
    return Patch(
        base=base,
        tree=snapshot.tree,
        id=patch_id(snapshot, base.tree, bench.scratch),
        revert_id=tree if kept else resolve(snapshot.git, base.commit, "tree") or tree,
        revert_tree=tree,
        reverted=dict(file_differences(snapshot.git, tree, snapshot.tree)),
    )


class Change:
    """Paths are from the repository's root."""

    def __init__(self, context: RunContext, base: Base) -> None:
        self._context, self.base = context, base
        context.bench.holds_tree = True
        self._sources: dict[str, list[Source]] = {}
        self._edited: dict[tuple[str, str], bool | None] = {}

    @cached_property
    def snapshot(self) -> Snapshot:
        """With the content of its files."""
        bench = self._context.bench
        snapshot = bench.snapshot if bench.keeps_blobs else bench.look(keep_blobs=True)
        if snapshot.tree != bench.snapshot.tree:
            raise GreenproofError(
                Reason.WORKSPACE_INVALID,
                "The working tree changed before its change could be read.",
                "Run this again.",
            )
        return snapshot

    @cached_property
    def files(self) -> Mapping[str, str]:
        """Each path that differs: A (added), D (deleted), M (modified), or S for a submodule."""
        return changed_paths(self.snapshot, self.base.tree)

    def read(self, path: str, *, old: bool) -> bytes:
        return read_file(self.snapshot.git, self.base.tree if old else self.snapshot.tree, path)

    def overlay(self, paths: Collection[str], *, old: bool) -> Overlay:
        """These changed files as they were at the base, or as they are now."""
        folder = Path(tempfile.mkdtemp(dir=self._context.engine.scratch))
        present = [path for path in paths if self.files.get(path) in ("M", "D" if old else "A")]
        check_out(self.snapshot.git, self.base.tree if old else self.snapshot.tree, folder, present)
        return Overlay(folder, tuple(paths))

    def overlay_of(self, texts: Mapping[str, bytes], onto: Overlay | None = None) -> Overlay:
        """Unlike a mutant's edits, it lets the run go on after many failures."""
        folder = onto.folder if onto else Path(tempfile.mkdtemp(dir=self._context.engine.scratch))
        for path, text in texts.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text)
            (folder / path).chmod((self.snapshot.root / path).stat().st_mode)
        return Overlay(folder, (*(onto.paths if onto else ()), *texts))

    def shown(self, path: str) -> str:
        """From the workdir."""
        return os.path.relpath(self.snapshot.root / path, self.snapshot.workdir)

    @cached_property
    def of_tests(self) -> list[str]:
        """The changed tests, their data and the runner's settings."""
        return [p for p in self.files if is_of_tests(self.shown(p)) or is_setting(self.shown(p))]

    @cached_property
    def with_inline_tests(self) -> list[str]:
        """The source files in which tests have changed."""
        return changed_inline_tests(self.files, self.shown, self.read)

    @cached_property
    def files_with_edited_tests(self) -> list[str]:
        modules = (p for p, how in self.files.items() if how in "AM" and is_test_module(p))
        return [*modules, *self.with_inline_tests]

    def tests_overlay(self, paths: Collection[str], *, old: bool) -> Overlay:
        """As `overlay`, but of a source file only its tests. Its code is the other version's."""
        inline = [path for path in paths if path in self.with_inline_tests]
        texts = {
            path: with_tests_of(
                self.shown(path), self.read(path, old=not old), self.read(path, old=old)
            )
            for path in inline
        }
        whole = self.overlay([path for path in paths if path not in texts], old=old)
        return self.overlay_of(texts, onto=whole)

    @cached_property
    def new_tests(self) -> Overlay:
        """What turns the base into the old code under the new tests."""
        return self.tests_overlay([*self.of_tests, *self.with_inline_tests], old=False)

    @cached_property
    def patch(self) -> Patch:
        return capture_patch(self._context.bench, self.base, self._context.request.control.keep)

    @cached_property
    def code(self) -> ChangedCode:
        return read_changed_code(self.snapshot, self.base, self._context.bench.scratch)

    def is_edited(self, test: TestId, path: str) -> bool | None:
        """Whether its own code, in that file, is new or differs. None: it was not found there."""
        if (key := (test.without_parameters, path)) not in self._edited:
            was, now = (_code_of(TestId(key[0]), path, code) for code in self._versions(path))
            self._edited[key] = was != now if was or now else None
        return self._edited[key]

    def _versions(self, path: str) -> list[Source]:
        if path not in self._sources:
            texts = (self.read(path, old=old) for old in (True, False))
            self._sources[path] = [Source(text, language_of(path)) for text in texts]
        return self._sources[path]

    @cached_property
    def is_inert(self) -> bool:
        """Only docs changed, and the check was not seen to read them."""
        first = self._context.first
        return all(how in "AM" and is_unread_doc(path, first) for path, how in self.files.items())

    @cached_property
    def before(self) -> Base:
        """What was red here is not this work's doing. A person's commits may lie since the base."""
        commit = self._context.request.work_began_at
        if not commit or is_ancestor(self.snapshot.git, commit, self.base.commit):
            return self.base
        return base_at(self.snapshot, commit, f"{commit[:10]}, before this work")

    @cached_property
    def engine_before(self) -> Engine:
        return self.base_engine if self.before is self.base else self._engine_at(self.before)

    @cached_property
    def base_engine(self) -> Engine:
        return self._engine_at(self.base)

    def _engine_at(self, base: Base) -> Engine:
        context = self._context
        if base.tree == self.snapshot.tree:
            return context.engine
        own_packages = bool(context.request.check.setup and self.patch.lockfiles)
        bench = context.bench
        return bench.engine_for(
            base.tree, bench.runner, link_dependencies=not own_packages, may_lack_setup=True
        )

    @cached_property
    def awaited_base_run(self) -> Callable[[], Observation]:
        """Asking for this starts the run, if that is safe beside another."""
        context = self._context
        if self.base.tree == self.snapshot.tree:
            return lambda: context.first
        first, files = context.first, self._files_in_doubt()
        trial = without_what_passes(context.fresh_trial(), first, files or ())
        added = [path for path in self.of_tests if self.files[path] == "A"]
        alike = {
            test: first.tests[test]
            for file, tests in (by_file(first.tests) if files is not None else {}).items()
            if file not in (files or ()) and not any(map(TestId(file).is_in, added))
            for test in tests
        }
        if files == () and alike:
            return lambda: replace(first, results=replace(first.results, tests=alike))
        wait = context.begin(self.base_engine, trial)
        return lambda: with_the_rest(wait(), trial, alike)

    def _files_in_doubt(self) -> tuple[str, ...] | None:
        """The test files that may have held other tests at the base, or passed more. None: any."""
        first = self._context.first
        if not (self._context.request.of_change and first.results.suite and first.clean):
            return None
        # An added file had no tests there.
        found = {TestId(t).file: True for t, how in first.tests.items() if how != Outcome.PASSED}
        collected = by_file(first.tests)
        for path, how in self.files.items():
            if own := [file for file in collected if TestId(file).is_in(path)]:
                if not is_test_module(path) or own[1:]:
                    return None
                found[own[0]] = how != "A"
            elif not (is_unread_doc(path, first) or self.acts_only_in_tests(path)):
                return None
        return tuple(filter(found.get, found))

    def acts_only_in_tests(self, path: str) -> bool:
        """Whether only the tests that were seen to run it can feel this file's change."""
        reach = self.probed_run.reach
        if not (reach and toolchain_of(path).has_sensors) or path in reach.uncounted:
            return False
        source = next((file for file in self.code.touched if file.path == path), None)
        if not source or source.old.outside_bodies() != source.new.outside_bodies():
            return False
        return path in reach.counts and "" not in reach.tests_of(path)

    @cached_property
    def base_run(self) -> BaseRun:
        context = self._context
        context.progress.activity(f"Running the check at {self.base.name}")
        run = self.awaited_base_run()
        return BaseRun.of(run, self.base.tree, self.base_engine, context.mode, context.request)

    @cached_property
    def probes(self) -> Probes:
        """So that the one whole run also shows what reaches the change: each changed statement,
        and the first of each changed function. Any other file is only watched for being read."""
        paths = [path for path, how in self.files.items() if how in "AM"]
        if len(paths) > MAX_PROBED_FILES:
            return ()
        lines: dict[str, set[int]] = {path: set() for path in paths}
        for source in self.code.touched if any(map(is_code, paths)) else ():
            if starts := source.statements:
                firsts = (min(starts.keys() & body, default=0) for body in source.edited.values())
                lines[source.path] = {starts[line] for line in (*source.lines, *firsts) if line}
        return tuple((path, tuple(sorted(lines[path]))) for path in paths)

    @cached_property
    def probed_run(self) -> Observation:
        """A whole run with probes. A gate's first run is one."""
        context = self._context
        if context.request.of_change:
            return context.first
        return context.run(
            Trial(conditions=context.first.conditions, probes=self.probes, watch=True)
        )

    @cached_property
    def coverage_trial(self) -> Trial:
        context, code = self._context, self.code.files
        marks = not context.request.check.coverage_file
        texts = {
            file.path: file.markers.text
            if marks and file.markers
            else without_added_pragmas(file.new, file.old)
            for file in code
        }
        seconds = context.request.check.timeout or max(60, context.seconds_a_run)
        return Trial(
            conditions=context.first.conditions,
            cover=tuple(file.path for file in code),
            edits=tuple((path, text) for path, text in texts.items() if text),
            confined=False,
            timeout=_SLOWDOWN_UNDER_COVERAGE * seconds,
        )

    @cached_property
    def coverage(self) -> Observation:
        self._context.progress.activity("Measuring which changed lines run")
        return self._context.run(self.coverage_trial)


def _code_of(test: TestId, path: str, source: Source) -> list[str]:
    # A test among the code is no part of `code`.
    lines = source.code if is_test_module(path) else source.lines
    return [
        *filter(None, (lines[n - 1] for n in toolchain_of(path).lines_of_test(test, source) or ()))
    ]


def is_unread_doc(path: str, run: Observation) -> bool:
    if not is_doc(path) or any(TestId(test).file.endswith(path) for test in run.tests):
        return False
    return not (run.reach and (path in run.reach.counts or path in run.reach.uncounted))
