"""What coverage and mutants showed, as the result that is printed."""

from collections import Counter
from collections.abc import Callable, Iterator

from greenproof.model.findings import stable_id
from greenproof.model.step_result import Adequacy, CodeLine, Survivor, Uncovered
from greenproof.proof.canaries import Canary
from greenproof.proof.coverage import Covered
from greenproof.proof.kills import Fate
from greenproof.repo.bases import Base


def adequacy_of(
    base: Base | None, files: list[Covered], canaries: list[Canary], shown: Callable[[Covered], str]
) -> Adequacy:
    taken: Counter[tuple[str, ...]] = Counter()

    def entry(covered: Covered, line: int, *more: str) -> str:
        """By the code, not by its line number. Only exact twins are told apart by their order."""
        parts = (shown(covered), covered.source.new.function_at(line), *more)
        taken[parts] += 1
        return stable_id(*parts, str(taken[parts]))

    uncovered = [
        Uncovered(id=hunk_id, path=shown(covered), line=line)
        for covered in files
        for hunk in _hunks(covered)
        for hunk_id in [entry(covered, hunk[0], *(_code(covered, line) for line in hunk))]
        for line in hunk
    ]
    survived = (canary for canary in canaries if canary.fate is Fate.SURVIVED)
    survivors = [
        Survivor(
            id=entry(c.covered, c.mutant.line, _code(c.covered, c.mutant.line), c.mutant.change),
            path=shown(c.covered),
            line=c.mutant.line,
            change=c.mutant.change,
        )
        for c in sorted(survived, key=lambda c: (c.covered.source.path, c.mutant.start))
    ]
    marked = {(found.path, found.line) for found in (*uncovered, *survivors)}
    fates = Counter(canary.fate for canary in canaries)
    return Adequacy(
        base=base.tree if base else None,
        changed_lines=sum(len(covered.source.lines) for covered in files),
        uncovered=uncovered,
        mutants=fates[Fate.KILLED] + fates[Fate.SURVIVED] + fates[Fate.TIMED_OUT],
        killed=fates[Fate.KILLED],
        timed_out=fates[Fate.TIMED_OUT],
        invalid=fates[Fate.INVALID],
        survivors=survivors,
        excerpt=[
            CodeLine(path=path, line=line, text=text[:200], changed=line in covered.source.lines)
            for covered in files
            for path in [shown(covered)]
            for line, text in enumerate(covered.source.new.lines, 1)
            if any((path, line + near) in marked for near in range(-2, 2 + 1))
        ],
    )


def _hunks(covered: Covered) -> Iterator[range]:
    lines = covered.uncovered
    starts, ends = (sorted(n for n in lines if n + step not in lines) for step in (-1, 1))
    return (range(start, end + 1) for start, end in zip(starts, ends, strict=True))


def _code(covered: Covered, line: int) -> str:
    return covered.source.new.code[line - 1].strip()
