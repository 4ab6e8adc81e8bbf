"""What could not be measured because a run was kept from a service, or could not be confined."""

from collections.abc import Callable, Collection

from greenproof.rules.halts import GreenproofError, Reason
from greenproof.rules.observation import Observation
from greenproof.rules.wording import listing
from greenproof.workspaces.services import why_denied


class Denials:
    def __init__(self, disposable: Callable[[], Collection[str]]) -> None:
        self._disposable, self._services = disposable, set[str]()
        self.unmeasured: dict[str, None] = {}

    def note(self, what: str, run: Observation) -> None:
        """For the verdict, which goes on without `what`."""
        self.unmeasured[what] = None
        self._services |= run.denied

    def error(self, what: str, run: Observation) -> GreenproofError:
        """For a command that cannot go on without it."""
        reason = Reason.ISOLATION_UNSATISFIABLE
        return GreenproofError(reason, f"Not measured: {what}.", self.why(run))

    def why(self, run: Observation) -> str:
        return why_denied(run.denied, self._disposable())

    def __str__(self) -> str:
        what, why = list(self.unmeasured), why_denied(self._services, self._disposable())
        return f"Not measured: {listing(what, len(what))}. {why}" if what else ""
