"""Does the verdict depend on a file in the home folder?"""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from greenproof.engine.trial import Trial
from greenproof.judge.context import Context
from greenproof.measure.experiment import compare
from greenproof.rules.accesses import CACHES
from greenproof.rules.findings import Dimension, Finding, Gate
from greenproof.rules.shrink import shrink
from greenproof.rules.step_result import StepResult
from greenproof.rules.symptoms import Symptom, symptoms
from greenproof.rules.wording import listing
from greenproof.workspaces.home import TOOL_FOLDERS, home_entries, link_home

_SYMPTOMS_TRIED = 3


def check_home_folder(context: Context) -> StepResult:
    """Run with a home that holds only toolchains."""
    home = Path.home()
    if not os.access(home, os.R_OK):
        why = {Gate.HERMETICITY: "Partial: the home folder could not be hidden."}
        return StepResult(unmeasured=why if home.exists() else {})
    entries = home_entries(home)
    needed = [*os.environ.get("PATH", "").split(":"), *context.first.installed]
    personal = [
        entry
        for entry in entries
        if entry not in TOOL_FOLDERS
        and not CACHES.search(f"/{entry}")
        and not any(f"{path}/".startswith(f"{home / entry}/") for path in needed)
    ]
    if not personal:
        return StepResult()

    def without(hidden: list[str]) -> Trial:
        folder = Path(tempfile.mkdtemp(dir=context.bench.scratch))
        link_home(folder, set(entries) - set(hidden))
        moved = {"HOME": str(folder)}
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
            if (path := Path(os.environ.get(name, ""))).is_relative_to(home):
                moved[name] = str(folder / path.relative_to(home))
        return Trial(conditions=context.first.conditions, variables=tuple(moved.items()))

    def shows(symptom: Symptom, hidden: list[str]) -> bool:
        return symptom.shown_by(context.engine.run_one(without(hidden), context.reference_mode))

    context.progress.activity("Running without the home folder")
    run = context.engine.run_one(without(personal), context.reference_mode)
    for symptom in symptoms(run, context.first)[:_SYMPTOMS_TRIED]:
        culprits = shrink(personal, lambda hidden, symptom=symptom: shows(symptom, hidden))  # type: ignore[misc]
        if culprits and _confirmed(context, without(culprits), without([]), symptom):
            paths = [str(home / entry) for entry in culprits]
            finding = Finding(
                about="home",
                test=symptom.test,
                dimension=Dimension.SHARED_STATE,
                culprits=tuple(paths),
                detail=f"Its result depends on {listing(paths)} in the home folder.",
                cure="Have the test make what it needs, with HOME pointed at a temp folder.",
                failure=run.results.failures.get(symptom.test or "", ""),
            )
            return StepResult(findings=[finding])
    return StepResult()


def _confirmed(context: Context, hidden: Trial, whole: Trial, symptom: Symptom) -> bool:
    def arms() -> tuple[Trial, Trial]:
        conditions = context.draw()
        return replace(hidden, conditions=conditions), replace(whole, conditions=conditions)

    return compare(context, arms, [symptom.shown_by], mode=context.reference_mode)[0].confirmed
