"""The adequacy gate, as a step."""

from greenproof.measure.context import Context
from greenproof.measure.counting import count_first_runs
from greenproof.rules.findings import Gate
from greenproof.rules.observation import Outcome
from greenproof.rules.step_result import StepResult


def check_adequacy(context: Context, so_far: StepResult) -> StepResult:
    def check(_: StepResult) -> StepResult:
        # The parsers take a tenth of a second to import, which an answer from evidence is spared.
        from greenproof.adequacy.assessment import Assessment

        return Assessment(context).make()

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
    return context.cache.once(f"adequacy {asked!a}", check)
