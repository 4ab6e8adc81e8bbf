"""How a command ended, in a form that can be printed for a person or for a program."""

import os
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from greenproof.render.console import print_failure
from greenproof.render.envelope import envelope
from greenproof.render.sheet import Sheet
from greenproof.rules import halts
from greenproof.rules.halts import Failure, Interrupted, Reason


@dataclass(frozen=True, kw_only=True)
class Ending:
    reason: Reason | None = None
    keys: Mapping[str, object] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    show: Callable[[], None] | None = None
    sheet: Callable[[], Sheet] | None = None
    failure: Failure | None = None
    # In place of the reason's: a signal's, or --converged-exit.
    own_exit_code: int | None = None

    @property
    def exit_code(self) -> int:
        return self.own_exit_code or halts.exit_code(self.reason)

    def print(self, *, as_json: bool) -> None:
        if self.failure:
            print_failure(self.failure)
        if as_json:
            errors = [str(self.failure)] if self.failure else []
            keys = dict(self.keys)
            if self.failure and self.failure.output:
                keys["error_output"] = self.failure.output
            print(envelope(self.reason, errors=errors, warnings=self.warnings, keys=keys))
        elif self.show and not self.failure:
            self.show()


def stopped_by(error: BaseException) -> Ending:
    if isinstance(error, Interrupted):
        return Ending(reason=Reason.INTERRUPTED, own_exit_code=error.exit_code)
    failure = error if isinstance(error, Failure) else _unexpected(error)
    return Ending(reason=failure.reason, failure=failure)


def _unexpected(error: BaseException) -> Failure:
    if os.environ.get("GREENPROOF_DEBUG"):
        traceback.print_exception(error)
    if isinstance(error, OSError):
        return Failure(
            Reason.WORKSPACE_INVALID,
            f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.",
            "Check the free space and permissions of the workdir and the temp folder.",
        )
    return Failure(
        Reason.INTERNAL_ERROR,
        f"greenproof has a bug: {error!r}.",
        "Please report it, with the traceback that GREENPROOF_DEBUG=1 prints.",
    )
