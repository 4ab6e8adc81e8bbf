"""What to answer when a coding agent wants to stop. Every host asks this."""

from dataclasses import replace
from pathlib import Path

from greenproof.api.requests import gate_request, progress_of
from greenproof.git.worktrees import in_worktree_of, main_checkout
from greenproof.judge.letting_go import Answer, or_let_go
from greenproof.judge.stop import Turn, answer_stop, lost_config
from greenproof.rules.halts import UsageError
from greenproof.settings.inputs import find_workdir
from greenproof.settings.options import Options


def may_stop(turn: Turn, named: Path | None, options: Options) -> Answer:
    """`named` is --workdir."""
    workdir = find_workdir(in_worktree_of(turn.cwd, named or turn.project))
    try:
        request = gate_request(workdir, options)
    except UsageError:
        if turn.sent_back or not (answer := lost_config(workdir, turn.began)):
            raise
    else:
        request = replace(request, time_budget=None, hurried=True, lender=main_checkout(workdir))
        answer = answer_stop(request, progress_of(options), turn)
    return or_let_go(answer, workdir, turn.session)
