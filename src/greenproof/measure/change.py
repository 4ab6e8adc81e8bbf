"""The change under judgement. Each view of it is worked out at most once."""

from collections.abc import Callable, Mapping
from functools import cached_property

from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import Probes, Trial
from greenproof.git.bases import Base, base_at
from greenproof.git.changes import changed_paths
from greenproof.git.history import is_ancestor
from greenproof.git.snapshot import Snapshot
from greenproof.git.trees import read_file
from greenproof.measure.base_run import BaseRun, with_the_rest, without_what_passes
from greenproof.measure.changed_code import ChangedCode, read_changed_code
from greenproof.measure.context import RunContext
from greenproof.measure.patch import Patch, capture_patch
from greenproof.rules.halts import GreenproofError, Reason
from greenproof.rules.harness import is_code, is_doc, language_of
from greenproof.rules.observation import Observation
from greenproof.rules.test_ids import TestId
from greenproof.sources.pragmas import without_added_pragmas
from greenproof.sources.source import Source

_SLOWDOWN_UNDER_COVERAGE = 10
# Beyond this many changed files, as after an import of vendored code, none is probed.
MAX_PROBED_FILES = 2000


class Change:
    """Paths are from the repository's root."""

    def __init__(self, context: RunContext, base: Base) -> None:
        self._context, self.base = context, base
        context.bench.holds_tree = True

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

    @cached_property
    def patch(self) -> Patch:
        return capture_patch(self._context.bench, self.base, self._context.request.control.keep)

    @cached_property
    def code(self) -> ChangedCode:
        return read_changed_code(self.snapshot, self.base, self._context.bench.scratch)

    def edited_functions(self, path: str) -> set[str]:
        new, old = (Source(self.read(path, old=old), language_of(path)) for old in (False, True))
        return {function.name for function in new.functions_unlike(old)}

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
        trial = without_what_passes(context.fresh_trial(), context.first)
        wait = context.begin(self.base_engine, trial)
        return lambda: with_the_rest(wait(), trial)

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
        plain = ((file.path, without_added_pragmas(file.new, file.old)) for file in code)
        seconds = context.request.check.timeout or max(60, context.seconds_a_run)
        return Trial(
            conditions=context.first.conditions,
            cover=tuple(file.path for file in code),
            edits=tuple((path, text) for path, text in plain if text),
            confined=False,
            timeout=_SLOWDOWN_UNDER_COVERAGE * seconds,
        )

    @cached_property
    def coverage(self) -> Observation:
        self._context.progress.activity("Measuring which changed lines run")
        return self._context.run(self.coverage_trial)


def is_unread_doc(path: str, run: Observation) -> bool:
    if not is_doc(path) or any(TestId(test).file.endswith(path) for test in run.tests):
        return False
    return not (run.reach and (path in run.reach.counts or path in run.reach.uncounted))
