"""The section that holds the gate to the plain command, on many generated projects."""

import runpy
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from projects import PYTEST, environment

TESTS = Path(__file__).parent.parent / "tests"


def differential(scratch, seeds):
    """Each seed with a fault as it is found, and then the counts."""
    sys.path.append(str(TESTS))
    # By its path, since this module has the same name.
    compare = runpy.run_path(str(TESTS / "differential.py"))["compare"]
    venv = Path(environment(PYTEST)["PATH"].partition(":")[0]).parent

    def one(seed):
        comparison = compare(seed, scratch / str(seed), venv)
        shutil.rmtree(scratch / str(seed))
        return comparison

    done = []
    with ThreadPoolExecutor(2) as pool:
        for seed, comparison in zip(seeds, pool.map(one, seeds), strict=True):
            done.append(comparison)
            for fault in comparison.faults:
                yield f"seed {seed}", f"{fault} [{comparison.description}]"
    green, passed = sum(c.plain_passed for c in done), sum(c.gates_passed for c in done)
    faulty = sum(bool(c.faults) for c in done)
    yield "projects", f"{len(done)}, of which {green} pass the plain command"
    yield "gates that passed", f"{passed} of {2 * len(done)}"
    yield "projects with a fault", faulty
    if faulty or not passed:
        sys.exit("The gate was greener than the plain command, did harm, or never passed.")
