"""`greenproof freeze list`, `audit`, `harness` and `lift`."""

from pathlib import Path
from typing import Annotated

import typer

from greenproof.cli.ending import Ending
from greenproof.cli.flags import argument
from greenproof.cli.options import Json, Workdir, find_workdir
from greenproof.cli.revert_control import Expires, decided
from greenproof.render.freezes import freeze_keys, print_freezes
from greenproof.rules.halts import Reason
from greenproof.store.records import Records, State
from greenproof.workflows.revert.elsewhere import waive_harness
from greenproof.workflows.revert.options import DEFAULT_EXPIRY

app = typer.Typer(help="List, audit, add or lift freezes.", rich_markup_mode=None)
Named = Annotated[str, argument("RECORD", "A record's id or path.")]


@app.command("list")
def list_freezes(workdir: Workdir = None, json: Json = False) -> Ending:
    """Show each freeze, and whether it is in force."""
    return _standings(workdir, audit=False)


@app.command()
def audit(workdir: Workdir = None, json: Json = False) -> Ending:
    """Fail if a freeze's record is missing, edited or expired."""
    return _standings(workdir, audit=True)


@app.command()
def harness(
    record: Named, workdir: Workdir = None, expires: Expires = None, json: Json = False
) -> Ending:
    """Waive a flake that the harness owns, for every patch. This is a person's decision."""
    return decided(waive_harness(record, find_workdir(workdir), expires or DEFAULT_EXPIRY), [])


@app.command()
def lift(record: Named, workdir: Workdir = None, json: Json = False) -> Ending:
    """End a freeze, and delete its record."""
    records = Records(find_workdir(workdir))
    name = records.find(record).id
    records.lift(name)
    return Ending(keys={"lifted": name}, show=lambda: print(f"{name} is lifted."))


def _standings(workdir: Path | None, *, audit: bool) -> Ending:
    records = Records(find_workdir(workdir))
    standings = records.standings()
    states = {standing.state for standing in standings} - {State.VALID}
    reason = (
        Reason.METRIC_INTEGRITY_VIOLATION if State.EDITED in states else Reason.OBJECTIVE_UNVERIFIED
    )
    entries = [freeze_keys(standing, records.path(standing.id)) for standing in standings]
    return Ending(
        reason=reason if audit and states else None,
        keys={"freezes": entries},
        show=lambda: print_freezes(entries),
    )
