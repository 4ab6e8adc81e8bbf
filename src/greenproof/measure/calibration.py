"""The first runs: can the check run at all, and how may we run it without changing it?"""

import time
from dataclasses import dataclass, replace
from typing import Any

from greenproof.engine.trial import IN_PLACE, SANDBOX, Mode, Place, Probes, Trial
from greenproof.engine.workspaces.bubblewrap import (
    NAMESPACE_TROUBLE,
    require_sandbox,
    sandbox_problem,
)
from greenproof.measure.evidence.cache import Counter
from greenproof.measure.sharing import safe_jobs, services, shared_things
from greenproof.measure.workbench import Workbench
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import Observation, Shared, describe_exit, fatal_signal
from greenproof.model.request import Isolation, RunRequest
from greenproof.model.statistics import MIN_RUNS
from greenproof.model.test_id import are_single
from greenproof.model.text import listing, plural
from greenproof.toolchains.results import can_choose_tests, lacks_tests, obstacle

_TRIES_TO_START = 5
_SECONDS_TO_START = 30
# Pairs of runs before the sandbox is given up; more before it is refused.
_PAIRS_TO_FALL_BACK, _PAIRS_TO_REFUSE = 3, 8
# Whether each further run has probes. No flake that comes in every second or third run fits it.
_PATTERN = (False, True, True, False, False, True, False, True)


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """How this check must be run."""

    # The first plain run that gave a verdict, to which others are compared.
    first: Observation
    mode: Mode
    # The way with the least of ours in it that works for this check.
    reference_mode: Mode
    # What copies would share, and whether they were seen to disturb each other all the same.
    shared: tuple[Shared, ...] = ()
    serial: bool = False
    # These stay true for as long as the runs are reused.
    warnings: tuple[str, ...] = ()
    why_one_job: str | None = None

    def warning(self, text: str) -> "Calibration":
        return replace(self, warnings=(*self.warnings, text))

    def to_note(self) -> dict[str, Any]:
        return {
            "first": self.first.fingerprint,
            "place": self.mode.place,
            "reference_mode": self.reference_mode.place,
            "serial": self.serial,
            "shared": [(use.kind, use.name, use.test, use.observed) for use in self.shared],
            "warnings": self.warnings,
        }


class Calibrator:
    def __init__(
        self, bench: Workbench, request: RunRequest, counter: Counter, probes: Probes
    ) -> None:
        self._probes = probes
        self._bench, self._request, self._counter = bench, request, counter

    def calibrate(self) -> Calibration:
        """From stored evidence, or by trying."""
        request, cache = self._request, self._counter.cache
        if request.isolation is Isolation.SANDBOX:
            require_sandbox()
        if not request.decides and cache.resume():
            found = self._recall(cache.notes["calibration"])
        else:
            found = self._measure()
            cache.begin(found.first)
            # What another machine has installed can change as unseen as a service can.
            cache.note("uses_service", bool(services(found.shared)) or request.is_remote)
            cache.note("lacks_tests", lacks_tests(found.first))
            cache.note("calibration", found.to_note())
        if found.serial:
            return found
        jobs, why = safe_jobs(self._bench, found.shared, sandboxed=found.mode.sandboxed)
        return replace(found, mode=replace(found.mode, jobs=jobs), why_one_job=why)

    def _recall(self, note: dict[str, Any]) -> Calibration:
        self._bench.reference_mode = Mode(place=Place(note["reference_mode"]))
        return Calibration(
            first=self._expect(self._counter.cache.subject.example(note["first"])),
            mode=Mode(place=Place(note["place"])),
            reference_mode=self._bench.reference_mode,
            shared=tuple(Shared(Shared.Kind(kind), *rest) for kind, *rest in note["shared"]),
            serial=note["serial"],
            warnings=tuple(note["warnings"]),
        )

    def _expect(self, run: Observation) -> Observation:
        if run.exit_code is not None:
            self._bench.expect(run.seconds)
        return run

    def _measure(self) -> Calibration:
        bench, isolation = self._bench, self._request.isolation
        first, warning = self._first_run()
        if plain := run_if_probes_disturb(bench, self._counter, first, self._watched_trial()):
            self._counter.start_again(first := plain)
        found = Calibration(
            first=self._expect(first),
            mode=bench.reference_mode,
            reference_mode=bench.reference_mode,
            shared=shared_things(bench, first),
            warnings=(warning,) if warning else (),
        )
        if first.strays:
            found = found.warning(
                f"The check left {plural(first.strays, 'process')} running, which greenproof "
                "ended. In a plain loop, they would still be there in the next run."
            )
        if isolation is Isolation.COPY or found.reference_mode != IN_PLACE:
            return found
        if self._request.of_change and isolation is Isolation.AUTO:
            # The comparison would cost a whole run.
            return found
        if (used := services(found.shared)) and isolation is Isolation.AUTO:
            bench.progress.note(f"Not using the sandbox, which would cut off {listing(used)}.")
            return found
        return self._try_sandbox(found)

    def _first_run(self) -> tuple[Observation, str | None]:
        """Where the project's own path and a temporary one disagree, the red stands."""
        bench, request, first = self._bench, self._request, self._start()
        if bench.reference_mode == IN_PLACE:
            if self._minds_namespaces(first) and (run := self._try_a_copy(first)):
                return run, "The check cannot run under bubblewrap, so it ran at another path."
        elif first.green and request.decides and not (request.is_remote or sandbox_problem()):
            bench.progress.activity("Running at the project's own path")
            run = self._watched(IN_PLACE)
            if not run.green and not self._minds_namespaces(run):
                bench.reference_mode = IN_PLACE
                self._counter.start_again(run)
                return run, "The check was red at the project's own path, so it was measured there."
        return first, None

    def _watched(self, mode: Mode) -> Observation:
        return self._bench.engine.run_one(self._watched_trial(), mode)

    def _watched_trial(self) -> Trial:
        return Trial(conditions=self._bench.draw(), watch=True, probes=self._probes)

    def _start(self) -> Observation:
        """The first run that gives a verdict. Those before it are outcomes too, and are counted."""
        counter = self._counter
        self._bench.progress.activity("First run")
        give_up = time.monotonic() + _SECONDS_TO_START
        while True:
            counter.add(run := self._watched(self._bench.reference_mode), plain=True)
            if run.denied and not run.green:
                raise self._bench.denials.error("the check on an old tree", run)
            blocked = obstacle(run)
            if not blocked or (self._request.may_lack_tests and lacks_tests(run)):
                return run
            died = run.exit_code is None or fatal_signal(run.exit_code)
            tries = min(MIN_RUNS if died else _TRIES_TO_START, counter.target.planned_runs)
            if len(counter.tally) >= tries or time.monotonic() > give_up:
                raise GreenproofError(
                    Reason.EXECUTION_FAILURE, blocked.cause, blocked.fix, output=run.output_tail
                )

    def _minds_namespaces(self, run: Observation) -> bool:
        said = "" if run.green else "\n".join([run.output_tail, *run.results.failures.values()])
        # A plain run could not move a file from the temp folder to the project either.
        apart = self._bench.scratch.stat().st_dev != self._bench.snapshot.root.stat().st_dev
        return any(
            not (apart and "dev" in words.lower()) for words in NAMESPACE_TROUBLE.findall(said)
        )

    def _try_a_copy(self, first: Observation) -> Observation | None:
        bench = self._bench
        bench.reference_mode = Mode()
        if self._request.check.setup:
            bench.drop_engine()
        if self._minds_namespaces(run := self._watched(bench.reference_mode)):
            bench.reference_mode = IN_PLACE
            return None
        if self._request.isolation is Isolation.SANDBOX:
            raise _no_sandbox("The check cannot run under bubblewrap.", first)
        self._counter.start_again(run)
        return run

    def _try_sandbox(self, found: Calibration) -> Calibration:
        """Use the sandbox unless it steadily changes the result. One difference may be a flake."""
        bench, counter, first = self._bench, self._counter, found.first
        bench.progress.activity("Comparing a sandboxed run with the plain one")
        demanded = self._request.isolation is Isolation.SANDBOX
        plain = first
        differing: list[Observation] = []
        while True:
            boxed = bench.engine.run_one(Trial(conditions=plain.conditions), SANDBOX)
            if boxed.fingerprint == plain.fingerprint or plain.fingerprint != first.fingerprint:
                if differing and not counter.tally.flakes:
                    counter.add(differing[0], plain=False)
                return replace(found, mode=SANDBOX)
            differing.append(boxed)
            if len(differing) >= (_PAIRS_TO_REFUSE if demanded else _PAIRS_TO_FALL_BACK):
                break
            counter.offer(plain := bench.engine.run_one(bench.fresh_trial(), found.reference_mode))
        difference = (
            f"The check gives another result in the sandbox ({describe_exit(boxed.exit_code)}) "
            f"than outside it ({describe_exit(first.exit_code)})"
        )
        if demanded:
            raise _no_sandbox(
                f"{difference}, perhaps since it needs the network or credentials.", boxed
            )
        return found.warning(f"{difference}, so it was measured outside it.")


def _no_sandbox(cause: str, run: Observation) -> GreenproofError:
    fix = "Use --isolation auto or copy."
    return GreenproofError(Reason.ISOLATION_UNSATISFIABLE, cause, fix, output=run.output_tail)


def run_if_probes_disturb(
    bench: Workbench, counter: Counter, first: Observation, probed: Trial
) -> Observation | None:
    """A run without probes, if runs with them steadily differ from it, as when a test reads its
    own bytecode. If runs differ by chance, those without probes are counted."""
    ran_probes = first.reach and any(
        lines and path in first.reach.counts for path, lines in probed.probes
    )
    if first.clean or not ran_probes or _fail_alone(bench, first):
        return None
    plain: list[Observation] = []
    for has_probes in _PATTERN:
        trial = replace(probed, conditions=bench.draw(), probes=probed.probes if has_probes else ())
        run = bench.engine.run_one(trial, bench.reference_mode)
        plain += [] if has_probes else [run]
        like_first = run.fingerprint == first.fingerprint
        if like_first != has_probes or plain[-1].fingerprint != plain[0].fingerprint:
            for run in plain:
                counter.offer(run)
            return None
    return plain[0]


def _fail_alone(bench: Workbench, first: Observation) -> bool:
    wrong = tuple(test for test, outcome in first.tests.items() if outcome.is_wrong)
    if not (wrong and can_choose_tests(first) and are_single(wrong)):
        return False
    run = bench.engine.run_one(
        Trial(conditions=replace(first.conditions, order=wrong)), bench.reference_mode
    )
    return all(run.tests.get(test) is first.tests[test] for test in wrong)
