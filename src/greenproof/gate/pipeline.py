"""The steps of the gate and of the Stop hook, in their order."""

from greenproof.gate import first_run, likely_reds, owners, repeats
from greenproof.gate.kept_code import keep_compiled, take_compiled
from greenproof.gate.owners import find_owners
from greenproof.guards import steps as guarding
from greenproof.judge.context import Request
from greenproof.judge.excuses.forgiving import run_past_the_excused
from greenproof.judge.pipeline import Pipeline, Step, name_patch, note_later_edits
from greenproof.proof.assessment import check_adequacy
from greenproof.proof.behaviour.step import compare_behaviour
from greenproof.proof.new_tests import try_new_tests


def gate_pipeline(request: Request) -> Pipeline:
    # The old tests run beside the mutants. If time may run out, a violation must be known first.
    guards: list[Step] = [guarding.guard_tests, guarding.guard_source, guarding.run_holdout]
    steps: list[Step] = [
        name_patch,
        guarding.guard_files,
        first_run.first_run,
        first_run.find_old_reds,
        guarding.begin_old_tests,
        repeats.repeat_change,
        owners.measure_known_flakes,
        run_past_the_excused,
        *([*guards, check_adequacy] if request.time_budget else [check_adequacy, *guards]),
        guarding.guard_approvals,
        try_new_tests,
        compare_behaviour,
        find_owners,
        note_later_edits,
    ]
    return Pipeline(steps=steps, conclusion=repeats.conclude)


def hook_pipeline() -> Pipeline:
    """An agent is waiting, so the first steady red is the answer, with no revert control."""
    steps: list[Step] = [
        name_patch,
        guarding.guard_files,
        take_compiled,
        likely_reds.try_likely_reds,
        first_run.first_run,
        keep_compiled,
        likely_reds.remember_tests,
        first_run.find_old_reds,
        first_run.confirm_reds,
        guarding.begin_old_tests,
        repeats.repeat_change,
        owners.measure_known_flakes,
        run_past_the_excused,
        guarding.guard_tests,
        check_adequacy,
        guarding.guard_source,
        guarding.guard_approvals,
        try_new_tests,
        compare_behaviour,
    ]
    return Pipeline(steps=steps, conclusion=repeats.conclude, stops_early=True)


def fresh_run_pipeline() -> Pipeline:
    """What no earlier judgement can stand in for."""
    steps = [guarding.guard_files, take_compiled, first_run.first_run]
    return Pipeline(steps=steps, conclusion=repeats.conclude, stops_early=True)
