"""Which steps each command takes, and in what order."""

from greenproof.judge.judge import Pipeline, Step
from greenproof.judge.request import Request
from greenproof.judge.steps import (
    causes,
    change,
    determinism,
    steady_reds,
)
from greenproof.judge.steps.adequacy import check_adequacy
from greenproof.judge.steps.hermeticity import check_hermeticity
from greenproof.judge.steps.idempotency import check_idempotency
from greenproof.judge.steps.isolation import check_isolation
from greenproof.measure.forgiving import run_past_the_excused
from greenproof.rules.findings import Gate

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


def doctor_pipeline(request: Request, *, in_loop: bool = False) -> Pipeline:
    """Also for `probe-check`, which asks for fewer gates. To a loop, red is work to do."""
    unwanted = () if request.dimensions else (causes.perturb, causes.explain_flakes)
    steps = [
        step for step, gate in _DOCTOR if gate in (None, *request.gates) and step not in unwanted
    ]
    if not in_loop:
        steps += [steady_reds.find_steady_reds, run_past_the_excused]
    return Pipeline(steps=steps, conclusion=determinism.conclude)
