"""Values as the evidence database holds them: JSON, compressed, which also checksums it."""

import json
import zlib
from typing import Any

from greenproof.rules.conditions import Conditions
from greenproof.rules.observation import Observation, Outcome, Results
from greenproof.store.database import Damaged


def pack(value: object) -> bytes:
    return zlib.compress(json.dumps(value).encode(), 1)


def unpack(blob: bytes) -> Any:
    try:
        return json.loads(zlib.decompress(blob))
    except (zlib.error, TypeError, ValueError) as error:
        raise Damaged(str(error)) from None


def pack_observation(run: Observation) -> bytes:
    return pack(
        {
            "seed": run.conditions.seed,
            "hash_seed": run.conditions.hash_seed,
            "exit_code": run.exit_code,
            "seconds": run.seconds,
            "source": run.results.source,
            "tests": run.results.tests,
            "failures": run.results.failures,
            "cut_short": run.results.cut_short,
            "output_digests": run.output_digests,
            "output_tail": run.output_tail,
        }
    )


def unpack_observation(blob: bytes) -> Observation:
    stored = unpack(blob)
    return Observation(
        conditions=Conditions(seed=stored["seed"], hash_seed=stored["hash_seed"]),
        exit_code=stored["exit_code"],
        seconds=stored["seconds"],
        results=Results(
            source=stored["source"],
            tests={test: Outcome(outcome) for test, outcome in stored["tests"].items()},
            failures=stored["failures"],
            cut_short=stored["cut_short"],
        ),
        output_digests=stored["output_digests"],
        output_tail=stored["output_tail"],
    )
