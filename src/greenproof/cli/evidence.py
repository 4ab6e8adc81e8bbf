"""`greenproof evidence show` and `greenproof evidence clear`."""

from contextlib import closing

import typer

from greenproof.cli.ending import Ending
from greenproof.cli.options import Json, Workdir, find_workdir
from greenproof.render.evidence import evidence_keys, print_evidence
from greenproof.store.evidence import Evidence, clear_evidence, has_evidence

app = typer.Typer(help="Show or forget the runs that are kept for reuse.", rich_markup_mode=None)


@app.command()
def show(workdir: Workdir = None, json: Json = False) -> Ending:
    """List what has been measured here, the most recently used first."""
    folder, entries = find_workdir(workdir), []
    if has_evidence(folder):
        with closing(Evidence(folder)) as evidence:
            entries = list(map(evidence_keys, evidence.summaries()))
    return Ending(keys={"evidence": entries}, show=lambda: print_evidence(entries))


@app.command()
def clear(workdir: Workdir = None, json: Json = False) -> Ending:
    """Forget every run, recorded flakes included. Also mends a damaged store."""
    folder = find_workdir(workdir)
    found = has_evidence(folder)
    clear_evidence(folder)
    said = "The evidence is cleared." if found else "There is no evidence here."
    return Ending(keys={"cleared": found}, show=lambda: print(said))
