"""Which services a check uses, for a first config."""

import os
import re
from contextlib import suppress

from greenproof.engine.scheduler import OutOfTime
from greenproof.engine.strace import strace_problem
from greenproof.engine.trial import Trial
from greenproof.measure.sharing import SERVICE_VARIABLES, services
from greenproof.measure.workbench import open_workbench
from greenproof.rules.halts import GreenproofError
from greenproof.rules.harness import TOOLCHAINS
from greenproof.rules.progress import Progress
from greenproof.rules.request import RunRequest

SECONDS = 60
_CLIENTS = re.compile(
    rb"""psycopg|asyncpg|mysql|mariadb|redis|mongo|memcache|"pg"|/pgx|lib/pq""", re.IGNORECASE
)


def may_use_a_service(request: RunRequest) -> bool:
    manifests = (name for toolchain in TOOLCHAINS for name in toolchain.manifests)
    files = (path for name in manifests for path in request.workdir.glob(name) if path.is_file())
    named = any(map(os.environ.get, SERVICE_VARIABLES))
    return named or any(_CLIENTS.search(path.read_bytes()) for path in files)


def services_used(request: RunRequest, progress: Progress) -> list[str]:
    """In one run, or in its first minute. Empty if the check cannot run."""
    with suppress(GreenproofError, OutOfTime), open_workbench(request, progress) as bench:
        progress.activity("Running the check once, to see which services it uses")
        trial = Trial(
            conditions=bench.draw(), watch=True, trace=not strace_problem(), timeout=SECONDS
        )
        return list(
            dict.fromkeys(services(bench.engine.run_one(trial, bench.reference_mode).shared))
        )
    return []
