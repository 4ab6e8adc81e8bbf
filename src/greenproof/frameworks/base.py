"""What the engine needs from a source of per-test results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from greenproof.rules.observation import Results


@dataclass(frozen=True)
class Site:
    """Where a run leaves things, as seen from outside it."""

    workdir: Path
    run_folder: Path


class Framework(Protocol):
    def before_run(self, site: Site) -> None:
        """Make sure that nothing from an earlier run is read as this one's."""

    def results(self, site: Site, exit_code: int | None) -> Results | None:
        """What the run reported; None if this framework took no part in it."""
