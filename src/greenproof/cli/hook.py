"""`greenproof hook HOST-stop`."""

import json
import os
import signal
import sys
import threading
from pathlib import Path

from greenproof.agents.hook.block_limit import Answer
from greenproof.agents.hook_status import hook_status
from greenproof.agents.hosts import DEADLINE, Host, caller, for_the_person
from greenproof.agents.hosts import HOSTS as BY_NAME
from greenproof.api.agents import may_stop
from greenproof.api.options import HookOptions, Options
from greenproof.cli.ending import Ending, answered
from greenproof.cli.flags import Command, takes
from greenproof.cli.help import CommandHelp, group
from greenproof.model.errors import Interrupted, as_error
from greenproof.model.secrets import masked
from greenproof.model.text import duration
from greenproof.repo.inputs import read_json
from greenproof.report.console import Page

HOSTS = {host.command: host for host in BY_NAME.values()}
app = group("Answer a coding agent's hooks.")


def _command(named: Host) -> Command:
    @takes(HookOptions, "check", "policy", "time_budget")
    def stop(workdir: Path | None, options: Options) -> Ending:
        """Gate the working tree when the agent wants to stop. Reads the event on stdin."""
        host, seconds = named, options.get("time_budget", DEADLINE)
        # A signal reaches every step, the snapshot included.
        alarm = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGTERM))
        alarm.daemon = True
        alarm.start()
        try:
            event = read_json("-", "The hook's event")
            turn = (host := caller(named, event)).read(event)
            if isinstance(turn, Answer):
                answer = turn
            elif host is not named and host.is_installed(turn.project):
                answer = Answer()
            else:
                answer = may_stop(turn, workdir, options)
        except Interrupted:
            answer = Answer(
                message=f"Nothing was checked: it was stopped, or took over {duration(seconds)}."
            )
        finally:
            alarm.cancel()
        return _reply(host, answer)

    return stop


def unchecked(command: str, error: BaseException) -> Ending:
    """A host takes some exit codes to mean that the agent must go on, so a hook never fails."""
    return _reply(HOSTS[command], Answer(message=f"Nothing was checked. {as_error(error)}"))


def _reply(host: Host, answer: Answer) -> Ending:
    lines = masked(host.reply(answer))
    if answer.message and not host.shows_messages:
        print(for_the_person(answer), file=sys.stderr)
    return answered(lambda: print(*map(json.dumps, lines), sep="\n"), **lines[-1])


@app.command(cls=CommandHelp)
@takes()
def status(workdir: Path) -> Ending:
    """Exit 0 only if the hook has judged the working tree as it is now, and found no fault."""
    verdict, said = hook_status(workdir)

    def show() -> None:
        page = Page(sys.stdout)
        for line in said:
            page.line(line)

    return Ending(verdict, show)


for _name, _host in HOSTS.items():
    app.command(_name, cls=CommandHelp)(_command(_host))
