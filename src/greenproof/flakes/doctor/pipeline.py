"""The steps of `doctor` and `probe-check`, in their order."""

from dataclasses import replace

from greenproof.flakes.doctor import determinism
from greenproof.flakes.doctor.hermeticity import check_hermeticity
from greenproof.flakes.doctor.idempotency import check_idempotency
from greenproof.flakes.doctor.isolation import check_isolation
from greenproof.judge.context import Context, Request
from greenproof.judge.disagreements import red_tests
from greenproof.judge.excuses.forgiving import run_past_the_excused
from greenproof.judge.pipeline import Pipeline, Step, note_later_edits
from greenproof.model.errors import Reason
from greenproof.model.findings import Gate
from greenproof.model.step_result import StepResult
from greenproof.proof.assessment import check_adequacy
from greenproof.proof.behaviour.step import compare_behaviour
from greenproof.proof.new_tests import try_new_tests

# Perturbation and adequacy come before the long count, which a fault makes needless.
# With each step, the gate that asks for it.
_DOCTOR: list[tuple[Step, Gate | None]] = [
    (determinism.calibrate, None),
    (check_idempotency, Gate.IDEMPOTENCY),
    (check_hermeticity, Gate.HERMETICITY),
    (check_isolation, Gate.ISOLATION),
    (determinism.perturb, None),
    (check_adequacy, Gate.ADEQUACY),
    (determinism.count, Gate.DETERMINISM),
    (determinism.explain_flakes, Gate.DETERMINISM),
    (note_later_edits, None),
]


def doctor_pipeline(request: Request, *, in_loop: bool = False) -> Pipeline:
    """Also for `probe-check`, which asks for fewer gates. To a loop, red is work to do."""
    unwanted = () if request.dimensions else (determinism.perturb, determinism.explain_flakes)
    steps = [
        step for step, gate in _DOCTOR if gate in (None, *request.gates) and step not in unwanted
    ]
    if in_loop and request.base and check_adequacy in steps:
        after = steps.index(check_adequacy) + 1
        steps[after:after] = [try_new_tests, compare_behaviour]
    if not in_loop:
        steps += [find_steady_reds, run_past_the_excused]
    return Pipeline(steps=steps, conclusion=determinism.conclude)


def find_steady_reds(context: Context, so_far: StepResult) -> StepResult:
    tally, flaky = context.tally, context.tally.flaky_tests()
    reds = [red for red in red_tests(tally) if red.is_steady and red.test not in flaky]
    reason, detail = Reason.CHECK_FAILED, "It fails in every run."
    if tally.passes:
        reason, detail = Reason.CHECK_INADEQUATE, "It fails in every run, yet the check exits 0."
    # The doctor asks about the tree as it is, and blames no change.
    return StepResult(
        findings=[replace(red, halts_as=reason, detail=detail, red_on_base=True) for red in reds]
    )
