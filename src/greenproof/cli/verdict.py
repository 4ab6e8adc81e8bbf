"""`greenproof verdict judge` and `greenproof verdict decide`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from greenproof.agents.stale.rule import verdict_keys
from greenproof.api import agents
from greenproof.api.options import DecideOptions, HeadOptions, Options
from greenproof.cli.ending import Ending
from greenproof.cli.flags import argument, takes
from greenproof.cli.help import group
from greenproof.model.errors import Reason
from greenproof.model.text import plural
from greenproof.model.verdict import Verdict
from greenproof.repo.inputs import read_json
from greenproof.report.console import Page

app = group("Act on a verdict only if it is about this revision.")


@app.command()
@takes(HeadOptions)
def judge(workdir: Path, options: Options) -> Ending:
    """Make a verdict on a snapshot of HEAD."""
    made = agents.judge_head(workdir, options, options.get("worker_session"))
    return Ending(
        Verdict(
            reason=None if made.passed else Reason.CHECK_FAILED,
            result={"verdict": verdict_keys(made)},
        ),
        lambda: print(f"{made.status.upper()} on commit {made.commit_sha}."),
    )


@app.command()
@takes(DecideOptions)
def decide(
    workdir: Path,
    options: Options,
    file: Annotated[str, argument("FILE", "The verdict as JSON, or - for stdin.")],
) -> Ending:
    """Say whether a verdict is a current FAIL, a current PASS, or stale."""
    verdict = agents.decide(workdir, read_json(file, "The verdict"), options)
    return Ending(verdict, lambda: _show(verdict.to_json()))


def _show(keys: dict[str, Any]) -> None:
    page = Page(sys.stdout)
    if keys["accept"]:
        page.line(("Accept: ", "bold green"), "this PASS is about the code as it stands.")
    elif keys["bounce"]:
        page.line(("Bounce: ", "bold red"), "this FAIL is about the code as it stands.")
    elif keys["rejudge"]:
        page.line(
            ("Rejudge: ", "bold yellow"),
            "this FAIL is stale, so it is not sent back to the worker.",
        )
    else:
        why = "is stale" if keys["stale"] else "names no commit or tree"
        page.line(("No action: ", "bold yellow"), f"this PASS {why}, so it approves nothing.")
    if keys["rejudged"]:
        page.line(
            f"The verdict given was set aside, and HEAD judged {plural(keys['rejudged'], 'time')}."
        )
