"""Test ids from a command of the user's, for checks that give no per-test results."""

import secrets

from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import Mode, Trial
from greenproof.rules.conditions import Conditions
from greenproof.rules.halts import GreenproofError, Reason
from greenproof.rules.observation import describe_exit
from greenproof.workspaces.services import why_denied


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
