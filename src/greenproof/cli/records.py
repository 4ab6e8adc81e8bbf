"""`classify`, `freeze` and `evidence`: the commands on what is kept under .greenproof."""

from pathlib import Path
from typing import Annotated

from greenproof.api import records
from greenproof.api.options import ExpiryOptions, Options
from greenproof.cli.ending import Ending, answered
from greenproof.cli.flags import argument, takes
from greenproof.cli.help import group
from greenproof.model.verdict import Verdict
from greenproof.repo.inputs import read_json
from greenproof.report.lists import print_evidence, print_freezes

freeze = group("List, audit, add or lift freezes.")
evidence = group("Show or forget the runs that are kept for reuse.")
Named = Annotated[str, argument("RECORD", "A record's id or path.")]


@takes(ExpiryOptions)
def classify(
    workdir: Path,
    options: Options,
    bundle: Annotated[str, argument("BUNDLE", "A JSON file, or - for stdin.")],
) -> Ending:
    """Decide on runs that were made elsewhere."""
    return Ending(
        records.classify(workdir, read_json(bundle, "The bundle"), options.get("expires"))
    )


@freeze.command("list")
@takes()
def list_freezes(workdir: Path) -> Ending:
    """Show each freeze, and whether it is in force."""
    entries, _ = records.freezes(workdir)
    return answered(lambda: print_freezes(entries), freezes=entries)


@freeze.command()
@takes()
def audit(workdir: Path) -> Ending:
    """Fail if a freeze's record is missing, edited or expired."""
    entries, reason = records.freezes(workdir)
    return Ending(
        Verdict(reason=reason, result={"freezes": entries}), lambda: print_freezes(entries)
    )


@freeze.command()
@takes(ExpiryOptions)
def harness(workdir: Path, options: Options, record: Named) -> Ending:
    """Waive a flake that the harness owns, for every patch. This is a person's decision."""
    return Ending(records.freeze_harness(workdir, record, options.get("expires")))


@freeze.command()
@takes()
def lift(workdir: Path, record: Named) -> Ending:
    """End a freeze, and delete its record."""
    name = records.lift_freeze(workdir, record)
    return answered(lambda: print(f"{name} is lifted."), lifted=name)


@evidence.command()
@takes()
def show(workdir: Path) -> Ending:
    """List what has been measured here, the most recently used first."""
    entries = records.evidence(workdir)
    return answered(lambda: print_evidence(entries), evidence=entries)


@evidence.command()
@takes()
def clear(workdir: Path) -> Ending:
    """Forget every run, recorded flakes included. Also repairs a damaged store."""
    found = records.forget_evidence(workdir)
    said = "The evidence is cleared." if found else "There is no evidence here."
    return answered(lambda: print(said), cleared=found)
