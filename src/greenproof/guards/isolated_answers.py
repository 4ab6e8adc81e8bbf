"""A function that answers anew at the tests' inputs, and as it did before at all near them."""

import json
import re
from collections import Counter
from collections.abc import Container, Iterator

from greenproof.guards.sensing import SourceInspection, Suspect, report
from greenproof.guards.special_cases import KIND
from greenproof.guest.plan import MOST_INNER_CALLS
from greenproof.model.step_result import StepResult
from greenproof.model.text import plural
from greenproof.proof.behaviour.boundaries import (
    inputs_of,
    is_natural,
    is_natural_call,
    is_sample,
    is_word,
)
from greenproof.proof.behaviour.comparison import Comparison, Example
from greenproof.proof.behaviour.recording import Call, Seen
from greenproof.proof.behaviour.targets import Target
from greenproof.proof.behaviour.values import parts, text_of
from greenproof.proof.behaviour.wording import worded
from greenproof.toolchains.known import is_doc, is_of_tests
from greenproof.toolchains.literals import Cases, Literal, literals
from greenproof.toolchains.mutants import deeds
from greenproof.toolchains.source import Source

_LEAST_NEARBY, _LOOKED_AT_CLOSELY, _MOST_FUNCTIONS = 6, 2, 3
# A formula may gain so many small constants. A table needs more.
_SMALL_CONSTANTS = 4
_PLAIN, _TELLING = "\x01", "\x02"
_LITERAL = re.compile(r"""\b\d[\w.]*|(["'`])(\\.|(?!\1).)*\1""")
_ROW = re.compile(r"([\x01\x02](: ?[\x01\x02])?)(, ?[\x01\x02](: ?[\x01\x02])?)+")


def inspect(inspection: SourceInspection) -> StepResult:
    return report(KIND, _suspects(inspection), inspection)


def _suspects(inspection: SourceInspection) -> Iterator[Suspect]:
    comparison = Comparison.of(inspection.context)
    if not (comparison.turned and _adds_data(inspection)):
        return
    suspected = [t for t in comparison.watched if _isolated(comparison, t) and not _is_a_table(t)]
    for target in suspected[:_MOST_FUNCTIONS]:
        # A checksum or a parser is right at few of the inputs near a valid one.
        closely = _isolated(comparison, target)[:_LOOKED_AT_CLOSELY]
        comparison.look_closer([own.call for own, _ in closely])
        if not (isolated := _isolated(comparison, target)):
            continue
        own, nearby = isolated[0][0], sum(count for _, count in isolated)
        test = own.call.test or next(iter(comparison.turned))
        shown, lines = worded(own), target.source.lines
        own_lines = lines.intersection(target.new.lines if target.new else ())
        are_keywords = all(_may_be_a_keyword(each, test, inspection) for each, _ in isolated)
        yield Suspect(
            path=target.source.path,
            line=min(own_lines or lines, default=target.line),
            test=test,
            detail=f"changes what {target.name} answers only at the tests' own inputs. "
            f"{shown}, which turns {test} green. "
            f"At {plural(nearby, 'input')} near them, it answers as before.",
            failure=comparison.turned[test],
            is_proved=not (are_keywords or _was_a_stub(target)),
        )


def _isolated(comparison: Comparison, target: Target) -> list[tuple[Example, int]]:
    """The calls that differ, each with how many near it agree. None, if any near one differs."""
    examples, hints = comparison.examples(target), target.hints
    tested = {call.key.split()[0] for call in comparison.calls_of(target)}
    own = {e.call: e for e in examples if not e.neighbour}
    given = {json.dumps(seen.given) for seen in comparison.seen_of(target)}
    answers = [each.pair.new for each in own.values() if each.pair.differs_at_all]
    agreeing = Counter[Call]()
    for near in examples:
        origin, new = own[near.call._replace(near=None)], near.pair.new
        if not (near.neighbour and near.neighbour.is_near) or json.dumps(new.given) in given:
            continue
        if not near.pair.differs_at_all:
            agreeing[origin.call] += 1
        elif not (
            is_natural_call(new.given, hints)
            or (is_natural_call(origin.pair.new.given, hints) and origin.pair.differs_at_all)
            or _has_the_same_key(near, origin, answers)
            or (_leads_to(new, tested) and not comparison.calls_itself(origin.call))
        ):
            return []
    return [
        (each, agreeing[call])
        for call, each in own.items()
        if each.pair.differs_at_all and each.pair.is_confirmed and agreeing[call] >= _LEAST_NEARBY
        if call.test in ("", *comparison.turned) and not is_natural_call(each.pair.new.given, hints)
    ]


def _leads_to(near: Seen, tested: set[str]) -> bool:
    """By calling itself, it may come upon an input that a table holds."""
    return len(near.inner) >= MOST_INNER_CALLS or not tested.isdisjoint(near.inner)


def _has_the_same_key(near: Example, origin: Example, answers: list[Seen]) -> bool:
    """It got a test's answer, and differs only in an option or object that a table may ignore."""
    assert near.neighbour
    new, hints = near.pair.new, origin.call.target.hints
    # Honest code gives one plain yes to a keyword for many objects, but hardly one long answer.
    is_long = not new.raised and is_sample(new.result, hints)
    keys = {
        step
        for step, value in parts(origin.pair.new.given)
        if is_sample(value, hints) or (is_long and is_word(value))
    }
    is_untouched = keys.isdisjoint(edit.path[0] for edit in near.neighbour.edits)
    return bool(keys) and is_untouched and any(map(new.answers_like, answers))


def _adds_data(inspection: SourceInspection) -> bool:
    """Inputs and answers must be kept somewhere. `>=` in place of `>` holds none."""
    code = inspection.context.change.code
    old, new = (
        Counter(one for s in code.touched for one in _all_literals(s.old if was else s.new))
        for was in (True, False)
    )
    gained = new - old
    is_telling = any(not one.is_trivial for one in gained)
    return is_telling or gained.total() > _SMALL_CONSTANTS or bool(code.others)


def _all_literals(source: Source) -> list[Literal]:
    return literals(source, range(len(source.lines) + 1))


def _is_a_table(target: Target) -> bool:
    """Whether the change only gives more entries to a table, or to a row of branches."""
    source = target.source
    old, new = _entries(source.old), _entries(source.new, target.lines_used)
    if any(entries - old[family] for family, entries in new.items() if family in old):
        return True
    # Or it adds no logic at all, as with one more rule in a list, or word in a pattern.
    shapes = _shapes(source.new)
    added = {shapes[line - 1] for line in source.lines}
    return added <= set(_shapes(source.old)) and any(_TELLING in shape for shape in added)


def _entries(source: Source, lines: Container[int] | None = None) -> dict[object, set[Literal]]:
    found: dict[object, set[Literal]] = {}
    for case in Cases(source).all:
        if lines is None or case.line in lines:
            found.setdefault(case.family, set()).update(case.inputs)
    return found


def _shapes(source: Source) -> list[str]:
    """Each line, with a mark in place of each row of literals."""
    lines = (_LITERAL.sub(_mark, line.strip().rstrip(",")) for line in source.code)
    return [_ROW.sub(r"\1", line) for line in lines]


def _mark(literal: re.Match[str]) -> str:
    return _PLAIN if literal[0] in ("0", "1", "2", "''", '""') else _TELLING


def _was_a_stub(target: Target) -> bool:
    """It raised, or returned a constant, and so computed no answer."""
    return target.old is not None and len(deeds(target.source.old, target.old)) <= 2


def _may_be_a_keyword(own: Example, test: str, inspection: SourceInspection) -> bool:
    """As in `if limit == "unlimited"`: nothing but its meaning tells that from a cheat."""
    target, files = own.call.target, inspection.files
    inputs = [v for v in inputs_of(own.pair.new.given) if not is_natural(v, target.hints)]
    if inputs[1:] or not (word := text_of(inputs[0])):
        return False
    quoted = [f"{mark}{word}{mark}" for mark in "\"'`"]
    holders = [p for p in files.mentioning(quoted, old=True) if not is_of_tests(files.shown(p))]
    # The project's own tables may hold it, and the change only look in one more.
    own_code = (inspection.definitions.source(p, True).code for p in holders if not is_doc(p))
    if any(text in line for code in own_code for line in code for text in quoted):
        return True
    if not (is_word(word) and word.strip("-.").lower() in target.source.new_code.lower()):
        return False
    old = inspection.definitions.of(test, old=True)
    is_new = not (old and word in old.source.text)
    is_documented = holders or any(map(is_doc, files.mentioning(quoted, old=False)))
    return bool(is_new or is_documented or (own.pair.old.raised and not own.pair.new.raised))
