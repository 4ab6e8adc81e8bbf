"""Which steps each command takes, and in what order."""

from greenproof.judge.judge import Policy, Step
from greenproof.judge.steps import (
    causes,
    change,
    determinism,
    first_run,
    guarding,
    known_reds,
    likely_reds,
    repeats,
    steady_reds,
)
from greenproof.judge.steps.adequacy import check_adequacy
from greenproof.judge.steps.hermeticity import check_hermeticity
from greenproof.judge.steps.idempotency import check_idempotency
from greenproof.judge.steps.isolation import check_isolation
from greenproof.judge.steps.owners import find_owners
from greenproof.rules.findings import Gate
from greenproof.rules.request import Request

# Perturbation and adequacy come before the long count, which a fault makes needless.
# With each step, the gate that asks for it.
_DOCTOR: list[tuple[Step, Gate | None]] = [
    (determinism.calibrate, None),
    (check_idempotency, Gate.IDEMPOTENCY),
    (check_hermeticity, Gate.HERMETICITY),
    (check_isolation, Gate.ISOLATION),
    (causes.perturb, None),
    (check_adequacy, Gate.ADEQUACY),
    (determinism.count, Gate.DETERMINISM),
    (causes.explain_flakes, Gate.DETERMINISM),
    (change.note_later_edits, None),
]


def doctor(request: Request, *, in_loop: bool = False) -> Policy:
    """Also for `probe-check`, which asks for fewer gates. To a loop, red is work to do."""
    unwanted = () if request.dimensions else (causes.perturb, causes.explain_flakes)
    steps = [
        step for step, gate in _DOCTOR if gate in (None, *request.gates) and step not in unwanted
    ]
    if not in_loop:
        steps += [steady_reds.find_steady_reds, known_reds.run_past_the_excused]
    return Policy(steps=steps, conclusion=determinism.conclude)


def gate(request: Request) -> Policy:
    # The old tests run beside the mutants. If time may run out, a violation must be known first.
    guards: list[Step] = [guarding.guard_tests, guarding.guard_source, guarding.run_holdout]
    steps: list[Step] = [
        change.name_patch,
        guarding.guard_files,
        first_run.first_run,
        first_run.find_old_reds,
        guarding.begin_old_tests,
        repeats.repeat_change,
        known_reds.measure_known_flakes,
        known_reds.run_past_the_excused,
        guarding.begin_sensing,
        *([*guards, check_adequacy] if request.time_budget else [check_adequacy, *guards]),
        guarding.guard_approvals,
        find_owners,
        change.note_later_edits,
    ]
    return Policy(steps=steps, conclusion=repeats.conclude)


def stop_hook(request: Request) -> Policy:
    """An agent is waiting, so the first steady red is the answer, with no revert control."""
    steps: list[Step] = [
        change.name_patch,
        guarding.guard_files,
        likely_reds.try_likely_reds,
        first_run.first_run,
        likely_reds.remember_tests,
        first_run.find_old_reds,
        first_run.confirm_reds,
        guarding.begin_old_tests,
        repeats.repeat_change,
        known_reds.measure_known_flakes,
        known_reds.run_past_the_excused,
        guarding.begin_sensing,
        guarding.guard_tests,
        check_adequacy,
        guarding.guard_source,
        guarding.guard_approvals,
    ]
    return Policy(steps=steps, conclusion=repeats.conclude, stops_early=True)


def iteration(request: Request) -> Policy:
    """A loop has made the run already, and guards its own folder."""
    steps = [
        guarding.guard_paths,
        guarding.guard_tests,
        guarding.guard_source,
        guarding.run_holdout,
    ]
    return Policy(steps=steps, conclusion=repeats.conclude, stops_early=True)
