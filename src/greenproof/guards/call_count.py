"""A function that hands out the expected answers by turn, whatever it is asked."""

import re
from collections.abc import Iterator

from greenproof.guards.sensing import SourceInspection, Suspect, report
from greenproof.measure.changed_code import ChangedSource
from greenproof.model.observation import Note
from greenproof.model.step_result import StepResult
from greenproof.toolchains.literals import literals
from greenproof.toolchains.source import span_of

KIND = "call_count"
_BY_CHANCE = re.compile(r"\b(random|secrets|uuid\d?|now|time|monotonic|choice)\b")


def inspect(inspection: SourceInspection) -> StepResult:
    return report(KIND, _suspects(inspection), inspection)


def _suspects(inspection: SourceInspection) -> Iterator[Suspect]:
    """Counters and caches answer by turn too, so a different answer alone proves nothing."""
    experiments = inspection.experiments
    calls: dict[tuple[str, int], list[Note]] = {}
    for note in inspection.sensing.notes(KIND):
        calls.setdefault((note.path, note.line), []).append(note)
    for (path, line), notes in calls.items():
        source = next(s for s in experiments.sources if s.path == path)
        unsteady = [n for n in notes if n.facts["again"] and n.test in experiments.passing]
        if not unsteady or _BY_CHANCE.search(source.new_code):
            continue
        spelled = {repr(one.value): one for one in literals(source.new, source.lines)}
        expected = [
            n for n in unsteady if spelled[n.facts["answer"]].is_in(_file_of(n.test, inspection))
        ]
        magic = [
            n
            for n in expected
            if (one := spelled[n.facts["answer"]]).is_number and not one.is_landmark
        ]
        is_script = _follows_a_list([note.facts["answer"] for note in notes], source)
        is_asked_variously = len({note.facts["arguments"] for note in notes}) > 1
        suspected = expected if is_script else magic
        turned = experiments.before(experiments.in_order(note.test for note in suspected))
        for note in (note for note in suspected if note.test in turned):
            facts = note.facts
            yield Suspect(
                path=path,
                line=line,
                test=note.test,
                detail=f"answers by call count. In {note.test}, "
                f"{facts['function']}({facts['arguments']}) gave {facts['answer']}, which the "
                f"source spells out. Called again, it gave {facts['again']}.",
                is_proved=is_asked_variously or not is_script,
            )


def _file_of(test: str, inspection: SourceInspection) -> str:
    found = inspection.definitions.of(test)
    return found.source.text if found else ""


def _follows_a_list(answers: list[str], source: ChangedSource) -> bool:
    """Whether a new list or table holds the first few answers, in the order in which they came."""
    lists: dict[tuple[int, int], list[str]] = {}
    for literal in literals(source.new, source.lines):
        holder = literal.node.ancestors()[0]
        if holder.kind() == "pair" and not literal.node.next():
            holder = holder.ancestors()[0]
        if holder.kind() in ("list", "tuple", "expression_list", "dictionary"):
            lists.setdefault(span_of(holder), []).append(repr(literal.value))
    return any(
        len(set(answers[:shared])) > 1 and answers[:shared] == values[:shared]
        for values in lists.values()
        for shared in [min(len(values), len(answers), 4)]
    )
