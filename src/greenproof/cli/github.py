"""`github`: the steps of the action that hold a token, and so run none of the project's code."""

from pathlib import Path
from typing import Annotated

from greenproof.cli.ending import Ending, answered
from greenproof.cli.flags import argument, option, takes
from greenproof.cli.help import group
from greenproof.github.approvals import approvals_of_job
from greenproof.github.rerun import rerun_gate
from greenproof.github.rest import CannotTell
from greenproof.judge.excuses.given import GIVEN
from greenproof.model.text import listing, safe
from greenproof.repo.git import Git
from greenproof.report.github import annotation

app = group("Steps of the GitHub action. They need GITHUB_TOKEN.")


@app.command()
@takes()
def approvals(
    workdir: Path,
    file: Annotated[Path, argument("FILE", "Where to write them, for `gate --approvals`.")],
    label: Annotated[str, option("--label", "This label approves too.", "NAME")] = "",
) -> Ending:
    """Read what the reviews of this job's pull requests approve."""
    given = approvals_of_job(Git(workdir), label)
    GIVEN.write(file, given)
    people = listing(sorted({approval.by for approval in given.approvals}))
    said = [f"Approved by {people}."] if people else ["Nothing is approved.", *given.notes]
    return answered(lambda: print(safe(" ".join(said))), **vars(given))


@app.command()
@takes()
def rerun(workdir: Path) -> Ending:
    """After a review, run the pull request's gate again."""
    try:
        said = shown = rerun_gate()
    except CannotTell as error:
        said = f"The gate was not run again: {error} For a fork, press Re-run on it yourself."
        shown = annotation("warning", {"title": "greenproof"}, [said])
    return answered(lambda: print(shown), detail=said)
