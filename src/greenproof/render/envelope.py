"""The one JSON object that every command prints under --json."""

import json
from collections.abc import Mapping, Sequence

from greenproof import __version__
from greenproof.rules.halts import Reason, exit_code

_ERRORS = (
    Reason.USAGE_ERROR,
    Reason.WORKSPACE_INVALID,
    Reason.ISOLATION_UNSATISFIABLE,
    Reason.EXECUTION_FAILURE,
    Reason.INTERNAL_ERROR,
)


def envelope(
    reason: Reason | None,
    *,
    errors: Sequence[str],
    warnings: Sequence[str],
    keys: Mapping[str, object],
) -> str:
    status = (
        "ok" if exit_code(reason) == 0 else "error" if errors and reason in _ERRORS else "halted"
    )
    head = {"tool": "greenproof", "version": __version__, "status": status, "halt_reason": reason}
    text = json.dumps({**head, "errors": errors, "warnings": warnings, **keys}, indent=2)
    # The same to a parser, and no command to a CI log.
    return text.replace("##[", "##\\u005b")
