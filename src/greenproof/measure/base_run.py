"""What the check did on the tree that a change starts from."""

from dataclasses import dataclass, replace

from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import Mode, Trial
from greenproof.measure.listing import list_ids
from greenproof.rules.conditions import AS_COLLECTED
from greenproof.rules.observation import Observation, Outcome
from greenproof.rules.request import RunRequest


@dataclass(frozen=True, kw_only=True)
class BaseRun:
    command: str
    tree: str
    run: Observation
    # What --integrity-cmd printed there.
    ids: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls, run: Observation, tree: str, engine: Engine, mode: Mode, request: RunRequest
    ) -> "BaseRun":
        """`run` is one of `engine`'s, on `tree`."""
        ids: set[str] = set()
        if command := request.guards.integrity_command:
            ids = list_ids(engine, mode, "--integrity-cmd", command, may_be_empty=False)
        return cls(command=request.check.command, tree=tree, run=run, ids=frozenset(ids))


def without_what_passes(whole: Trial, final: Observation) -> Trial:
    """The guards ask only about the tests that do not pass now. pytest can list the rest."""
    if not final.results.suite or (final.green and not final.clean):
        return whole
    passed = (test for test, outcome in final.tests.items() if outcome is Outcome.PASSED)
    return Trial(conditions=replace(whole.conditions, order=AS_COLLECTED), leave_out=tuple(passed))


def with_the_rest(run: Observation, trial: Trial) -> Observation:
    """The tests that were collected and left out are taken to have passed."""
    if trial.leave_out and run.results.suite and not (run.tests and run.ended_early):
        listed = dict.fromkeys(run.results.suite.test_set & set(trial.leave_out), Outcome.PASSED)
        if listed:
            results = replace(run.results, tests=listed | run.results.tests, obstacle=None)
            return replace(run, results=results)
    return run
