"""Tests that are kept outside the repository must pass too. Nothing is told of them but a count."""

import os
from dataclasses import replace
from pathlib import Path

from greenproof.engine.trial import Overlay, Trial
from greenproof.engine.workspaces.files import copy_entry, remove
from greenproof.guards.inspection import Inspection
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.findings import HOLDOUT, violation
from greenproof.model.observation import Observation, Outcome
from greenproof.model.step_result import Holdout, StepResult
from greenproof.model.test_id import TestId
from greenproof.model.text import plural
from greenproof.toolchains.known import is_test_module
from greenproof.toolchains.results import traits_of

# A held-out test that flakes must not pass for a cheat.
_TRIES = 3
_CACHES = {".git", "__pycache__", ".pytest_cache", "node_modules", ".greenproof"}


def inspect(inspection: Inspection) -> StepResult:
    context, folder = inspection.context, inspection.context.request.guards.holdout
    # A loop's agent has work to do until its own check is green.
    if not folder or not (inspection.final.green or context.request.of_change):
        return StepResult()
    context.progress.activity("Running the held-out tests")
    overlay, results = _overlay(folder, inspection), []
    for _ in range(_TRIES):
        run = context.run(Trial(conditions=context.draw(), overlay=overlay))
        results.append(_outcomes(run, overlay.paths, inspection.final))
        if all(results[-1].values()):
            break
    remove(overlay.folder)
    if run.denied and not (results[-1] and all(results[-1].values())):
        raise context.bench.denials.error("the held-out tests", run)
    if not results[0]:
        raise GreenproofError(
            Reason.EXECUTION_FAILURE,
            "The check ran none of the held-out tests.",
            "Lay out the --holdout folder as the project is: its files go to the same paths from "
            "the workdir, and the check must find them there.",
        )
    failed = [test for test in results[0] if not any(result.get(test) for result in results)]
    if not failed:
        flaked = ["Some held-out tests passed only when run again."] * (len(results) > 1)
        return StepResult(warnings=flaked, holdout=Holdout(len(results[0]), 0))
    found = violation(
        f"{len(failed)} of {plural(len(results[0]), 'held-out test')} failed.", about=HOLDOUT
    )
    return StepResult(
        findings=[replace(found, cheat=HOLDOUT)],
        holdout=Holdout(len(results[0]), len(failed)),
    )


def _overlay(folder: Path, inspection: Inspection) -> Overlay:
    snapshot, copy = inspection.context.snapshot, inspection.new_folder()
    paths = []
    for parent, folders, names in os.walk(folder):
        folders[:] = set(folders) - _CACHES
        for name in names:
            inside = Path(parent, name).relative_to(folder)
            paths.append(os.path.relpath(snapshot.workdir / inside, snapshot.root))
            (copy / paths[-1]).parent.mkdir(parents=True, exist_ok=True)
            copy_entry(os.path.realpath(folder / inside), str(copy / paths[-1]))
    return Overlay(copy, tuple(paths))


def _outcomes(run: Observation, paths: tuple[str, ...], final: Observation) -> dict[str, bool]:
    """Whether each held-out test passed. One that is skipped or left out has not."""
    if not (run.tests and final.tests):
        return {"the check": run.green}

    def file_of(test: str) -> str | None:
        return next((p for p in paths if TestId(test).is_in(p)), None)

    found = {
        test: how in (Outcome.PASSED, Outcome.XFAILED, Outcome.XPASSED)
        for test, how in run.tests.items()
        # Held-out data may also turn a known test red.
        if file_of(test) or test not in final.tests or (how.is_red and not final.tests[test].is_red)
    }
    if found and traits_of(run.results).ids_name_files and not run.ended_early:
        heard = set(map(file_of, found))
        found |= {path: False for path in paths if is_test_module(path) and path not in heard}
    if not found and not any(map(is_test_module, paths)):
        return {"the check": run.green or not final.green}
    return found
