"""The adequacy gate, as a step."""

from greenproof.adequacy.assessment import Assessment
from greenproof.judge.context import Context
from greenproof.measure.counting import count_first_runs
from greenproof.rules.findings import Gate
from greenproof.rules.observation import Outcome
from greenproof.rules.step_result import StepResult


def check_adequacy(context: Context, so_far: StepResult) -> StepResult:
    request, first = context.request, context.first
    if first.green and Outcome.UNFINISHED in first.tests.values():
        why = "The check ends early, so what its later tests would notice is not known."
        return StepResult(unmeasured={Gate.ADEQUACY: why})
    if Gate.DETERMINISM in request.gates:
        # A flaky test kills no mutant, so we want to know of them first.
        count_first_runs(context)
    mutants = (request.mutants, request.mutate_command, request.min_mutation_score)
    asked: tuple[object, ...] = (
        context.base and context.base.tree,
        request.check.coverage_file,
        *mutants,
    )
    asked += (request.adequacy, request.exempt)
    return context.cache.once(f"adequacy {asked!a}", lambda _: Assessment(context).make())
