"""What copies of a check would share, and so how many may run at once."""

import os
from collections.abc import Iterable
from pathlib import Path

from greenproof.measure.workbench import Workbench
from greenproof.model.observation import Observation, Shared
from greenproof.model.request import MAX_JOBS
from greenproof.model.text import listing

# Database drivers written in C connect where no Python hook sees them.
SERVICE_VARIABLES = ("DATABASE_URL", "TEST_DATABASE_URL", "PGDATABASE", "PGHOST", "MYSQL_HOST")


def shared_things(bench: Workbench, watched: Observation) -> tuple[Shared, ...]:
    shared, request = list(watched.shared), bench.request
    for name in () if request.is_remote else SERVICE_VARIABLES:
        if os.environ.get(name) and not os.environ[name].startswith("sqlite"):
            shared.append(
                Shared(Shared.Kind.SERVICE, f"the database that {name} names", observed=False)
            )
    report = request.check.junit
    if report and not Path(os.path.normpath(request.workdir / report)).is_relative_to(
        bench.snapshot.root
    ):
        shared.append(Shared(Shared.Kind.FILE, report, observed=False))
    return tuple(shared)


def services(shared: Iterable[Shared]) -> list[str]:
    return [thing.name for thing in shared if thing.kind is Shared.Kind.SERVICE]


def safe_jobs(
    bench: Workbench, shared: Iterable[Shared], *, sandboxed: bool
) -> tuple[int, str | None]:
    """The number of jobs, and a warning if it is held down."""
    # Each sandbox has ports of its own.
    apart = {Shared.Kind.PORT: sandboxed, Shared.Kind.SERVICE: bench.request.services_per_lane}
    names = [
        f"port {thing.name}" if thing.kind is Shared.Kind.PORT else thing.name
        for thing in shared
        if thing.kind.is_contended and not apart.get(thing.kind)
    ]
    if bench.request.jobs or not names:
        return bench.request.jobs or min(bench.runner.cpus(), MAX_JOBS), None
    return 1, f"Runs were made one at a time: copies would share {listing(names)}."
