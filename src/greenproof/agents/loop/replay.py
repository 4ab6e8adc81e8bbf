"""Checking a receipt's verdict again, on its recorded tree and without the agent."""

from dataclasses import dataclass, replace
from pathlib import Path

from greenproof.agents.loop.preflight import from_keys, recorded_mode, watched
from greenproof.agents.loop.receipt import Entry, KeptTrees, Receipt
from greenproof.judge.context import Request
from greenproof.measure.clock_shim import choose_shim
from greenproof.measure.workbench import open_workbench
from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.model.observation import Observation
from greenproof.model.progress import Progress
from greenproof.model.request import Check
from greenproof.model.secrets import unmasked
from greenproof.repo.trees import resolve


@dataclass(frozen=True)
class Replay:
    receipt: Receipt
    recorded: Entry
    run: Observation
    warnings: list[str]

    @property
    def verified(self) -> bool:
        run, recorded = self.run, self.recorded
        wrong = {test for test, outcome in run.tests.items() if outcome.is_wrong}
        same_tests = not run.tests or run.clean or wrong == set(recorded["failing"])
        return (run.exit_code, run.clean) == (
            recorded["check_exit"],
            recorded["green"],
        ) and same_tests


def replay(receipt: Receipt, number: int | None, workdir: Path, progress: Progress) -> Replay:
    entry = _iteration(receipt, number)
    facts = [e for e in receipt.all("preflight") if e["check"]["command"] == entry["check"]][-1]
    warnings = []
    if entry["green"] and not entry["success"]:
        warnings.append(
            "The check passed, but the loop did not succeed: `greenproof explain-halt` says why."
        )
    with open_workbench(
        Request(workdir=workdir, check=Check(**unmasked(facts["check"]))), progress
    ) as bench:
        bench.borrow_objects(KeptTrees(workdir).folder)
        if not resolve(bench.snapshot.git, entry["tree"], "tree"):
            raise _unverified(
                f"The tree {entry['tree']} is not here.", "Restore .greenproof/trees."
            )
        mode = recorded_mode(bench, facts)
        bench.tree_to_run = entry["tree"]
        progress.activity(f"Running the check on tree {entry['tree'][:10]}")
        pins = from_keys(entry["pins"])
        if pins.clock and (problem := choose_shim(bench, mode, facts["python"])):
            warnings.append(f"It was replayed at today's date. {problem}")
            pins = replace(pins, clock=None)
        return Replay(receipt, entry, watched(bench, mode, pins), warnings)


def _iteration(receipt: Receipt, number: int | None) -> Entry:
    if not receipt.intact:
        raise _unverified(f"{receipt.path} is not as it was written.", "Restore it.")
    found = [e for e in receipt.all("iteration") if number in (None, e["iteration"])]
    if not found and number:
        raise UsageError(f"The run has no iteration {number}.", "`greenproof report` lists them.")
    if not found:
        raise _unverified(
            "The run ended before it had a verdict.", "See `greenproof explain-halt`."
        )
    return found[-1]


def _unverified(cause: str, fix: str) -> GreenproofError:
    return GreenproofError(Reason.OBJECTIVE_UNVERIFIED, cause, fix)
