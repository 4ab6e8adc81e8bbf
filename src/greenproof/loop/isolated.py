"""The agent in a zone of its own. Its changes come back as a patch."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from greenproof.engine.output import Output
from greenproof.guest.plan import RUN_VARIABLE
from greenproof.loop.agent import Agent
from greenproof.measure.workbench import Workbench
from greenproof.rules.halts import GreenproofError, Reason
from greenproof.rules.secrets import Secrets
from greenproof.store.files import write_atomically
from greenproof.workspaces.files import remove
from greenproof.zone.clone import Clone
from greenproof.zone.proxy import Proxy
from greenproof.zone.zone import FEEDBACK, Zone

_BLANK = "[key]"


class IsolatedAgent(Agent):
    def __init__(self, command: str, bench: Workbench, folder: Path, zone: Zone) -> None:
        super().__init__(command, bench.request.workdir, folder)
        self._bench, self._zone = bench, zone

    def _work(self, iteration: int, variables: dict[str, str], timeout: float) -> int | None:
        zone, folder = self._zone, Path(tempfile.mkdtemp(dir=self._bench.scratch))
        with ExitStack() as stack:
            stack.callback(remove, folder)
            clone, proxy = Clone(self._bench.look(), folder), None
            if zone.egress:
                proxy = Proxy(zone.egress, folder, {RUN_VARIABLE: variables[RUN_VARIABLE]})
                stack.callback(lambda: self._note_refusals(proxy))
                stack.callback(proxy.close)
            end = proxy.zones_end.fileno() if proxy else None
            variables = variables | {"GREENPROOF_FEEDBACK": FEEDBACK}
            launch = zone.launch(self._command, clone, self._workdir, variables, self.feedback, end)
            secrets = Secrets({**os.environ, **zone.keys}, zone.keys.keys() - {"PATH", "HOME"})
            output = Output(self.log(iteration), (), (), secrets)
            exit_code = self._follow(launch, output, timeout, [end] if end else [])
            self._bring_back(clone, self.log(iteration).with_suffix(".patch"))
        return exit_code

    def _bring_back(self, clone: Clone, path: Path) -> None:
        patch = clone.patch()
        if clone.gained(self._zone.secrets):
            raise GreenproofError(
                Reason.CREDENTIAL_SCOPE_INVALID,
                "The agent wrote a key into the project, so its changes were dropped.",
                "Tell it not to, and start a new run.",
            )
        if not patch:
            return
        ignored = self._bench.look().ignored
        write_atomically(path, patch)
        clone.apply(path)
        # The next clone would hold such a file.
        around = tuple(f"{entry}/" for entry in ignored)
        files = (file for file in self._bench.look().files if f"{file}/".startswith(around))
        if exposed := [file for file in files if not os.path.lexists(clone.files / file)]:
            clone.apply(path, "--reverse")
            raise GreenproofError(
                Reason.CREDENTIAL_SCOPE_INVALID,
                f"The agent made git stop ignoring {exposed[0]}, so its changes were dropped.",
                f"They are kept in {path}.",
            )

    def _note_refusals(self, proxy: Proxy) -> None:
        keys = [os.fsdecode(secret).lower() for secret in self._zone.secrets]
        self.refused = [
            {
                "address": _BLANK if any(key in address for key in keys) else address,
                "count": count,
            }
            for address, count in proxy.refused.items()
        ]
