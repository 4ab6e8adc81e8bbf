"""Measuring a known flake again before it is excused, since the change may have made it worse."""

from collections.abc import Sequence

from greenproof.flakes.revert.engines import CellEngine, CellEngines
from greenproof.flakes.revert.property import MAX_K, Property
from greenproof.judge.excuses.rule import KnownFlake, frozen_by, is_clearly_worse
from greenproof.model.decision import PATCH, Record
from greenproof.model.statistics import STEADY_FAILURES
from greenproof.repo.bases import NoRevert

_LEAST_RUNS, _MOST_RUNS = 20, 40
_STEADY = "the test now fails steadily"


class Lapsed(Exception):
    """The test's freeze has ended. A person or an agent renews it; the gate does not."""

    def __init__(self, record: Record, why: str) -> None:
        super().__init__(f"Its freeze {record.id} has ended: {why}.")
        self.record = record


def find_freeze(engines: CellEngines, found: Property, records: Sequence[Record]) -> Record | None:
    patch, command = engines.patch, engines.bench.request.check.command
    fixtures = engines.local.engine.fixture_digest(engines.options.fixtures, engines.local.mode)
    witness, lapsed = found.id(command), None
    for record in reversed(records):
        assert record.freeze
        # Hypothesis finds another input each time, so a test is also known by its name.
        named = record.subject and (record.test or record.subject.check) == (
            found.witness.test or command
        )
        for_harness = record.freeze.scope == "harness"
        same_start = for_harness or record.revert_id == patch.revert_id
        if not (same_start and (named or record.witness_id == witness)):
            continue
        if record.freeze.has_expired:
            why = f"it expired on {record.freeze.expires:%Y-%m-%d}"
        elif not for_harness and record.patch_id != patch.id:
            why = "the patch has changed"
        elif record.bundle.fixture_digest != fixtures:
            why = "the fixtures have changed"
        elif not for_harness and record.witness_id != witness:
            continue
        elif not (why := _contradiction(engines, found, record)):
            return record
        lapsed = lapsed or Lapsed(record, why)
    if lapsed:
        raise lapsed
    return None


def measure_again(
    engines: CellEngines, found: Property, flake: KnownFlake, most: int = _MOST_RUNS
) -> tuple[str, list[bool]]:
    """Why its excuse has ended, or "" while it holds; and whether each new run passed."""
    engines.bench.progress.activity("Making sure that a known flake is no worse")
    runs = min(max(flake.runs // 2, _LEAST_RUNS), most)
    passes = _passes(engines, engines.local, found, runs)
    failures, usual = passes.count(False), (flake.failures, flake.runs)
    if flake.has_expired:
        return f"that expired on {flake.expires:%Y-%m-%d}", passes
    if failures == runs and _is_steady(engines, found):
        return _STEADY, passes
    # No rate of the base could make so few failures significant.
    if flake.runs < _LEAST_RUNS and is_clearly_worse(failures, runs, 0, runs):
        try:
            engines.require_on_revert_tree(found)
        except NoRevert as why:
            engines.warnings.append(f"A known flake was not compared with the base. {why}")
            return "", passes
        usual = _passes(engines, engines.local_revert, found, runs).count(False), runs
    return "the test now fails more often" * is_clearly_worse(failures, runs, *usual), passes


def _contradiction(engines: CellEngines, found: Property, record: Record) -> str:
    assert record.freeze
    if record.freeze.scope == "harness":
        excuse = frozen_by(record.id, record.freeze.expires)
        flake = KnownFlake(excuse, *record.bundle.failures(PATCH))
        return measure_again(engines, found, flake, MAX_K)[0]
    engines.bench.progress.activity("Making sure that the freeze still holds")
    engines.require_on_revert_tree(found)
    runs = min(max(record.k or 0, _LEAST_RUNS), MAX_K)
    if not all(_passes(engines, engines.local_revert, found, runs)):
        return "the test fails without the patch too"
    return _STEADY * _is_steady(engines, found)


def _is_steady(engines: CellEngines, found: Property) -> bool:
    return not any(_passes(engines, engines.local, found, 1)[0] for _ in range(STEADY_FAILURES))


def _passes(engines: CellEngines, cell: CellEngine, found: Property, runs: int) -> list[bool]:
    trials = (found.trial(engines.bench.draw()) for _ in range(runs))
    return [bool(found.passed(run)) for _, run in cell.run(trials, engines.jobs)]
