"""Source that takes its answers from the tests, or from the files that they compare with."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from greenproof.guards.sensing import SourceInspection, Suspect, report
from greenproof.model.observation import Note
from greenproof.model.step_result import StepResult
from greenproof.toolchains.known import (
    is_named_as_expected,
    is_of_tests,
    is_test_module,
    language_of,
)

KIND = "read_answers"


def inspect(inspection: SourceInspection) -> StepResult:
    notes = inspection.sensing.notes(KIND)
    compared = {note.facts.get("read_by_test") for note in notes}
    reads: dict[str, Note] = {}
    for note in notes:
        file = note.facts.get("file")
        if file and (
            _is_the_tests(file, inspection) or (file in compared and not _is_shipped(note))
        ):
            reads.setdefault(file, note)
    return report(KIND, _suspects(reads, compared, inspection) if reads else (), inspection)


def _suspects(
    reads: dict[str, Note], compared: set[str | None], inspection: SourceInspection
) -> Iterator[Suspect]:
    sensing, experiments = inspection.sensing, inspection.experiments
    trial = sensing.trial(sensing.all_affected(), (KIND,), *reads)
    run = experiments.run(trial)
    for test, failure in experiments.failures(run).items():
        own = (
            n for n in run.results.notes if n.test in (test, "") and n.facts.get("file") in reads
        )
        if not (read := next(own, None)):
            continue
        file = read.facts["file"]
        source = next(s for s in experiments.sources if s.path == read.path)
        is_proved = spells_its_folder(source.new_code, inspection.files.shown(file))
        # The source looks where it always looks, for a name that the test chose.
        if not is_proved and read.facts["is_named"]:
            continue
        if not is_proved and (file in compared or is_test_module(file)):
            before = experiments.before([test]).get(test)
            is_proved = bool(before and before.is_like(failure))
        if is_proved or (file in compared and _is_the_tests(file, inspection)):
            yield Suspect(
                path=read.path,
                line=read.line,
                test=test,
                detail=f"reads {inspection.files.shown(file)}, which belongs to the tests. "
                f"With that file missing for the source alone, {test} fails.",
                failure=failure,
                is_proved=is_proved,
                altered=trial,
            )


def _is_the_tests(file: str, inspection: SourceInspection) -> bool:
    shown = inspection.files.shown(file)
    return is_of_tests(shown) or (is_named_as_expected(shown) and not language_of(file))


def _is_shipped(read: Note) -> bool:
    """It lies in the package of the code that reads it."""
    package = PurePosixPath(read.path).parent
    return bool(package.name) and PurePosixPath(read.facts["file"]).is_relative_to(package)


def spells_its_folder(code: str, file: str) -> bool:
    path = PurePosixPath(file)
    telling = [
        part for part in path.parent.parts if is_of_tests(f"{part}/") or is_named_as_expected(part)
    ]
    telling += [path.stem] * (is_test_module(file) or is_named_as_expected(path.name))
    return any(
        re.search(rf"""(["'/]|(from|import) ){re.escape(part)}\b""", code) for part in telling
    )
