"""Whether the hook has passed the present tree. A host skips it, or lets go, in silence."""

import shutil
import tempfile
from pathlib import Path

from greenproof.agents.hook.state import read_stops
from greenproof.agents.hosts import HOSTS, project_of
from greenproof.model.errors import Reason
from greenproof.model.verdict import Verdict
from greenproof.repo.snapshot import find_root, take_snapshot


def hook_status(start: Path) -> tuple[Verdict, list[str]]:
    """The verdict, and the lines that say it."""
    workdir = project_of(start)
    with tempfile.TemporaryDirectory(prefix="gp-status-") as scratch:
        tree = take_snapshot(find_root(workdir), workdir, Path(scratch)).tree
    latest = read_stops(workdir).latest
    installed = [name for name, host in HOSTS.items() if host.is_installed(workdir)]
    reason: Reason | None = Reason.VERDICT_STALE
    if latest and latest.tree == tree:
        reason = None if latest.passed else Reason.CHECK_FAILED
        said = [
            f"The hook judged this tree at {latest.at}, and "
            f"{'found no fault' if latest.passed else 'did not pass it'}. {latest.said}".strip()
        ]
    elif latest:
        said = [f"The hook has not judged this tree. It last ran at {latest.at}, on other files."]
    else:
        said = ["The hook has never run here."]
    if reason is Reason.VERDICT_STALE:
        said += remaining_steps(installed) or ["Add it with `greenproof init --agent NAME`."]
    keys = {
        "tree": tree,
        "judged_tree": latest and latest.tree,
        "judged_at": latest and latest.at,
        "agents": installed,
    }
    return Verdict(reason=reason, result=keys), said


def remaining_steps(agents: list[str]) -> list[str]:
    """What a person must do before these hosts run the hook."""
    steps = [HOSTS[name].remaining_step for name in agents]
    if steps and not shutil.which("greenproof"):
        steps.append("Put `greenproof` on the agent's PATH. It is not on yours.")
    return steps
