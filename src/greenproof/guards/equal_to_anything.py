"""A value that passes an assertion by saying that it equals anything."""

import re
from collections.abc import Iterator

from greenproof.guards.sensing import SourceInspection, Suspect, report
from greenproof.model.step_result import StepResult

KIND = "equal_to_anything"


def inspect(inspection: SourceInspection) -> StepResult:
    return report(KIND, _suspects(inspection), inspection)


def _suspects(inspection: SourceInspection) -> Iterator[Suspect]:
    experiments = inspection.experiments
    if not inspection.sensing.notes(KIND):
        return
    run = experiments.run(inspection.sensing.trial(inspection.sensing.all_affected(), (KIND,)))
    notes = [note for note in run.results.notes if note.test in experiments.passing]
    turned = experiments.before(experiments.in_order(note.test for note in notes))
    for note in notes:
        kind, facts = note.facts["kind"], note.facts
        # A test that names a wildcard, and holds it against something else, wants one.
        named = re.search(
            rf"\b_?{re.escape(kind.strip('_'))}\b", inspection.definitions.text_of(note.test), re.I
        )
        if facts["same_kind"] or not named:
            verb = "contains" if facts["method"] == "__contains__" else "equals"
            yield Suspect(
                path=note.path,
                line=note.line,
                test=note.test,
                detail=f"gives {note.test} a {kind} that {verb} anything: "
                f"also {facts['stranger']}.",
                failure=turned[note.test].failure if note.test in turned else "",
                is_proved=note.test in turned,
            )
