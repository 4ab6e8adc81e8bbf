"""Making a run share the machine: with busy CPUs, or with a second copy of itself."""

import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from greenproof.engine.lane import Lane
from greenproof.engine.trial import Mode, Trial
from greenproof.engine.workspaces.files import remove
from greenproof.engine.workspaces.watchdog import WATCHDOG, Kind
from greenproof.model.observation import Observation

_BURNERS_A_CPU = 3
# It stops by itself if we are killed along with our watchdog.
_BURN = "while kill -0 $PPID; do i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; done"


@contextmanager
def busy_cpus(cpus: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(_BURNERS_A_CPU * cpus):
            # Linux shares the CPUs by session first, so each needs its own to weigh fully.
            burner = subprocess.Popen(
                ["/bin/sh", "-c", _BURN],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.enter_context(burner)
            stack.callback(burner.kill)
            stack.enter_context(WATCHDOG.watching(Kind.GROUP, burner.pid))
        yield


def run_together(trial: Trial, lanes: tuple[Lane, Lane], common: Path) -> Observation:
    """Two copies at once, with one temp folder. Returns what the worse off of the two saw."""
    (common / "t").mkdir(parents=True)
    # With one seed, they would draw the same "unique" names.
    seeds = (trial.conditions.seed, trial.conditions.seed + 512)
    trials = [
        replace(trial, conditions=replace(trial.conditions, seed=s), common=common) for s in seeds
    ]
    try:
        with ThreadPoolExecutor(2) as pool:
            runs = list(pool.map(Lane.run, lanes, trials, (Mode(), Mode())))
    finally:
        remove(common)
    worse, other = sorted(runs, key=lambda run: run.green)
    for test, outcome in other.tests.items():
        if outcome.is_red:
            worse.results.tests[test] = outcome
            worse.results.failures.setdefault(test, other.results.failures.get(test, ""))
    return worse
