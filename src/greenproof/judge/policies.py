"""Which steps each command takes, and in what order."""

from greenproof.judge.judge import Pipeline, Step
from greenproof.judge.request import Request
from greenproof.judge.steps import (
    change,
    first_run,
    guarding,
    known_reds,
    likely_reds,
    repeats,
)
from greenproof.judge.steps.adequacy import check_adequacy
from greenproof.judge.steps.owners import find_owners
from greenproof.measure.forgiving import run_past_the_excused


def gate_pipeline(request: Request) -> Pipeline:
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
        run_past_the_excused,
        guarding.begin_sensing,
        *([*guards, check_adequacy] if request.time_budget else [check_adequacy, *guards]),
        guarding.guard_approvals,
        find_owners,
        change.note_later_edits,
    ]
    return Pipeline(steps=steps, conclusion=repeats.conclude)


def hook_pipeline() -> Pipeline:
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
        run_past_the_excused,
        guarding.begin_sensing,
        guarding.guard_tests,
        check_adequacy,
        guarding.guard_source,
        guarding.guard_approvals,
    ]
    return Pipeline(steps=steps, conclusion=repeats.conclude, stops_early=True)
