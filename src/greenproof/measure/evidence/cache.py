"""A judgement's counted runs: what it takes from stored evidence, and what it leaves there."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, fields
from typing import Any, NamedTuple

from greenproof.engine.trial import find_faketime
from greenproof.engine.workspaces.bubblewrap import sandbox_problem
from greenproof.measure.evidence.identity import (
    circumstances,
    git_state,
    installed_stamp,
    setting_key,
    subject_key,
)
from greenproof.measure.evidence.store import Evidence, Subject
from greenproof.measure.workbench import Workbench
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.findings import Finding
from greenproof.model.observation import Observation
from greenproof.model.request import Isolation, RunRequest, Target
from greenproof.model.serialising import from_json
from greenproof.model.step_result import CutShort, Learnt, StepResult
from greenproof.model.tally import Run, Tally
from greenproof.toolchains.results import replay


class EvidenceCache:
    def __init__(self, bench: Workbench, request: RunRequest, tally: Tally) -> None:
        self._bench, self._request, self._tally = bench, request, tally
        self._evidence = Evidence(request.workdir)
        self.reused_runs = 0
        self._tree, self._key = self._bench.snapshot.tree, self._current_key()
        self._subject = self._evidence.find(self._key, installed_stamp)
        self.notes: dict[str, Any] = self._subject.notes() if self._subject else {}
        self._stored = self._subject.tally() if self._subject else Tally()
        # A service can change at any time, so clean runs against one are not carried over.
        # Nor are runs without tests, which only a loop accepts.
        unfit = self.notes.get("uses_service") or self.notes.get("lacks_tests")
        self._circumstances = circumstances(self._bench.snapshot)
        self._outdated = self.notes.get("circumstances") != self._circumstances
        if self.notes.get("git_state"):
            self._outdated |= self.notes["git_state"] != git_state(self._bench.snapshot)
        self.reuses = not (self._request.fresh or unfit or self._outdated)
        # Runs wait here until the check has shown that it can run.
        self._unsaved: list[tuple[Run, Observation]] | None = []

    @property
    def subject(self) -> Subject:
        assert self._subject
        return self._subject

    @property
    def flaked(self) -> bool:
        return "flaked" in self.notes

    def resume(self) -> bool:
        """Take over the stored runs. False if there are none to use."""
        if not (self.reuses and "calibration" in self.notes and self._stored):
            return False
        request, runs = self._request, self._stored.runs
        if not request.warm and not self.flaked:
            runs = [run for run in runs if run.start is None]
        if not self._stored.flakes:
            runs = runs[: request.target.runs]
        self._reuse(runs)
        self._unsaved, self._stored = None, Tally()
        return True

    def begin(self, first: Observation) -> None:
        """Start storing, once the first runs have told us what the check has installed."""
        if self._bench.snapshot.tree != self._tree:
            self._key, self._subject, self.notes = self._current_key(), None, {}
            self._stored, self._circumstances = Tally(), circumstances(self._bench.snapshot)
        if self._subject and self._stored.flaked_plainly:
            self.note_flake()
        elif self._adds_to(first):
            room = self._request.target.planned_runs - len(self._tally)
            fresh_starts = [run for run in self._stored.runs if run.start is None]
            self._reuse(fresh_starts[: max(room, first.green != self._was_green())])
            self._stored = Tally()
        elif self._subject:
            self._subject.strike("all")
            if self._stored.flakes and not self.flaked:
                # A call ended before it knew whose doing these were. This one finds out.
                fresh = (run for run in self._stored.runs if run.start is None)
                self._reuse([run for run in fresh if run.fingerprint != first.fingerprint])
                self._stored = Tally()
        else:
            self._subject = self._evidence.create(
                self._key,
                installed_stamp(first.installed),
                installed=first.installed,
                tree=self._bench.snapshot.tree,
                command=self._request.check.command,
            )
        unsaved, self._unsaved = self._unsaved or [], None
        for run, observation in unsaved:
            self.add(run, observation)
        if self._outdated or (self._subject and self._was_green() and not first.green):
            self._forget_clean_steps()
        self.note("circumstances", self._circumstances)
        self.note("git_state", first.reads_git and git_state(self._bench.snapshot))

    def _adds_to(self, first: Observation) -> bool:
        """Whether stored runs join a fresh one. A green that it contradicts may just be old."""
        usual = self._stored.usual
        if not (self.reuses and usual) or self._stored.flakes:
            return False
        return usual.fingerprint == first.fingerprint or (first.green and usual.exit_code != 0)

    def _was_green(self) -> bool:
        return self._stored.passes > 0

    def _forget_clean_steps(self) -> None:
        for name, body in list(self.notes.items()):
            if " " in name and not (body.get("faulty") or body.get("block")):
                del self.notes[name]
                self.subject.forget_note(name)

    def add(self, run: Run, observation: Observation) -> None:
        if self._unsaved is not None:
            self._unsaved.append((run, observation))
            return
        variant = self._tally.variants[run.fingerprint]
        log = self.subject.add(run, None if variant.stored else observation)
        variant.stored, variant.log = True, variant.log or log

    def forget_unsaved(self) -> None:
        self._unsaved = []

    def recall_flakes(self) -> None:
        """Put back the recorded flakes that --fresh set aside, or another process has found."""
        stored, tally = self._stored, self._tally
        if not self._subject or "flaked" not in self._subject.notes():
            return
        if not stored.flakes and not tally.flakes:
            stored = self._subject.tally()
        if not stored.flakes:
            return
        own = {run._replace(worker=None) for run in tally.runs}
        others = [run for run in stored.runs if run not in own]
        clean = stored.usual.fingerprint if stored.usual else None
        self._reuse([run for run in others if run.fingerprint != clean])
        if not tally.flakes:
            self._reuse([run for run in others if run.fingerprint == clean])
        self._stored = Tally()

    def note(self, name: str, body: object = True) -> None:
        self.notes[name] = body
        self.subject.note(name, body)

    def note_for_other_trees(self, name: str, body: object) -> None:
        if not self.notes["uses_service"]:
            self.note(self._in_this_setting(name), body)

    def from_another_tree(self, name: str) -> Any:
        """That note, if all but the tree was as it is now."""
        if self._request.fresh or "faulty" in self.notes:
            return None
        return self._evidence.note_of_any(self._in_this_setting(name), installed_stamp)

    def _in_this_setting(self, name: str) -> str:
        return f"{name} {self._setting} {circumstances(self._bench.snapshot, with_caches=False)}"

    def note_flake(self) -> None:
        self.note("flaked")
        self.note("faulty")

    def once(self, name: str, step: Callable[[StepResult], StepResult]) -> StepResult:
        """Do a step, or give what it found last time.

        One that was not finished is done again, and is given the faults that it had found.
        """
        stored = _recalled(self.notes[name]) if name in self.notes else None
        causes = StepResult(findings=list(self._stored_causes(name)))
        if stored and stored.finished and (self.reuses or stored.errors):
            return causes + stored
        known = causes + StepResult(findings=stored.errors if stored else ())
        try:
            result = known + step(known)
        except CutShort as cut:
            raise CutShort(known + cut.result, cut.reason) from None
        # Another policy may allow what this one denied.
        if not self._bench.denials.unmeasured:
            self.note(name, _as_note(result))
        if result.errors:
            self.note("faulty")
        return result

    def close(self) -> None:
        self._evidence.close()

    def _stored_causes(self, name: str) -> Iterator[Finding]:
        """The faults that the same step found when it was given other dimensions as well."""
        for title, note in self.notes.items():
            if title.startswith(f"{name.partition(' ')[0]} "):
                errors = _recalled(note).errors
                yield from (f for f in errors if f.dimension in self._request.dimensions)

    def _reuse(self, runs: list[Run]) -> None:
        self.subject.load(self._tally, runs)
        self.reused_runs += len(runs)
        self._bench.holds_tree = True

    def _current_key(self) -> str:
        request = self._request
        can_sandbox = request.isolation is not Isolation.COPY and not sandbox_problem()
        means = (can_sandbox, find_faketime())
        self._setting = setting_key(request, self._bench.snapshot, means=means)
        return subject_key(self._bench.snapshot, self._setting)


def _as_note(result: StepResult) -> dict[str, Any]:
    learnt = Learnt(**{each.name: getattr(result, each.name) for each in fields(Learnt)})
    return asdict(learnt) | {"faulty": bool(result.errors)}


def _recalled(note: dict[str, Any]) -> StepResult:
    return StepResult(**vars(from_json(Learnt, note)))


class Doubt(NamedTuple):
    """Forks that failed as no fresh run has: a rare flake, or our own doing."""

    hits: int
    forks: int


class Counter:
    def __init__(self, cache: EvidenceCache, tally: Tally, target: Target) -> None:
        self.cache, self.tally, self.target = cache, tally, target
        self.quickest = math.inf
        self.fork_point: str | None = None
        self.doubt: Doubt | None = None
        # What came to light while counting: workers that differ, and fork points that did not do.
        self.findings: list[Finding] = []
        self.warnings: list[str] = []
        # For each remote worker, its first run that was unlike the very first.
        self.odd_runs: dict[str, Observation] = {}

    def add(self, observation: Observation, *, plain: bool, start: int | None = None) -> None:
        if blocked := replay(observation):
            raise GreenproofError(Reason.EXECUTION_FAILURE, blocked.cause, blocked.fix)
        run = self.tally.add(observation, plain=plain, start=start)
        self.cache.add(run, observation)
        is_like_the_first = run.fingerprint == self.tally.runs[0].fingerprint
        if observation.worker and not is_like_the_first:
            self.odd_runs.setdefault(observation.worker, observation)
        if start is None and is_like_the_first:
            self.quickest = min(self.quickest, observation.seconds)

    def offer(self, run: Observation) -> None:
        """Count a plain run that was made for another purpose, if the plan has room for it.

        The first disagreement always has room: it would be dishonest to have seen it and not say.
        """
        news = not self.tally.flakes and run.fingerprint != self.tally.runs[0].fingerprint
        if news or len(self.tally) < self.target.planned_runs:
            self.add(run, plain=True)

    def strike(self, *, forks_only: bool) -> None:
        self.tally.keep(lambda run: run.start is None if forks_only else run.plain)
        self.cache.subject.strike("forks" if forks_only else "not_plain")
        self.cache.reused_runs = min(self.cache.reused_runs, len(self.tally))
        self.odd_runs, self.fork_point = {}, None

    def start_again(self, first: Observation) -> None:
        """Before anything is stored."""
        self.tally.keep(lambda _: False)
        self.cache.forget_unsaved()
        self.add(first, plain=True)
