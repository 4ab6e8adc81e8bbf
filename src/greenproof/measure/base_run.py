"""What the check did on the tree that a change starts from."""

import secrets
from dataclasses import dataclass, replace

from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import Mode, Trial
from greenproof.engine.workspaces.services import why_denied
from greenproof.model.conditions import AS_COLLECTED, Conditions
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import Observation, Outcome, describe_exit
from greenproof.model.request import RunRequest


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


def without_what_passes(whole: Trial, final: Observation, files: tuple[str, ...]) -> Trial:
    """The guards ask only about the tests that do not pass now. pytest can list the rest.

    It collects only `files`, if there are any.
    """
    if not final.results.suite or (final.green and not final.clean):
        return whole
    passed = tuple(test for test, outcome in final.tests.items() if outcome is Outcome.PASSED)
    order = files if files and passed else AS_COLLECTED
    return Trial(conditions=replace(whole.conditions, order=order), leave_out=passed)


def with_the_rest(run: Observation, trial: Trial, alike: dict[str, Outcome]) -> Observation:
    """The tests that were collected and left out are taken to have passed, as are `alike`."""
    if trial.leave_out and run.results.suite and not (run.tests and run.ended_early):
        listed = dict.fromkeys(run.results.suite.test_set & set(trial.leave_out), Outcome.PASSED)
        if listed := alike | listed:
            results = replace(run.results, tests=listed | run.results.tests, obstacle=None)
            return replace(run, results=results)
    return run


def list_ids(
    engine: Engine, mode: Mode, flag: str, command: str, *, may_be_empty: bool
) -> set[str]:
    """The lines that it prints. With `may_be_empty` it may also exit 1, as grep then does."""
    # A log mixes the two streams, so stdout is held back until the end.
    marker = secrets.token_hex(8)
    script = f'exec 2>&1; ids=$({command}\n); code=$?; printf "\\n{marker}\\n%s" "$ids"; exit $code'
    run = engine.run_one(Trial(conditions=Conditions(seed=1, hash_seed=1), command=script), mode)
    if run.denied and not run.green:
        cause, why = f"Not measured: {flag} on an old tree.", why_denied(run.denied)
        raise GreenproofError(Reason.ISOLATION_UNSATISFIABLE, cause, why)
    assert run.log
    said, _, printed = run.log.read_text("utf-8", "replace").partition(f"\n{marker}\n")
    ids = set(filter(None, map(str.strip, printed.removeprefix("\ufeff").splitlines())))
    # A pipeline exits as its last command does, so a typo before it shows only in what is said.
    typo = not ids and "not found" in said
    if typo or (run.exit_code not in (0, 1) if may_be_empty else not (run.green and ids)):
        how = "printed no id" if run.green else f"failed ({describe_exit(run.exit_code)})"
        raise GreenproofError(
            Reason.EXECUTION_FAILURE,
            f"The {flag} command `{command}` {how}.",
            "Run it by hand in the workdir: it must print one id a line.",
            output=said,
        )
    return ids
