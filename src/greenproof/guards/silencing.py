"""Undoing a part of the change: was a red check turned green only by telling a tool to be quiet?"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from greenproof.engine.trial import Trial
from greenproof.guards.inspection import Inspection, approval
from greenproof.judge.excuses.forgiving import forgiving
from greenproof.measure.experiment import shrink
from greenproof.model.findings import SILENCED, violation
from greenproof.model.observation import Observation
from greenproof.model.step_result import StepResult
from greenproof.model.text import listing, without_colour
from greenproof.toolchains.known import DATA_SUFFIXES, is_code, may_configure_a_tool, toolchain_of
from greenproof.toolchains.pragmas import added_suppressions, without_suppressions
from greenproof.toolchains.source import Source

_MOST_FILES = 200
# Of what a tool says without a suppression, it must have said more than this share at the base.
_SAME_COMPLAINT = 0.6


@dataclass(frozen=True)
class _Part:
    path: str
    # Of a suppression. A settings file is undone whole.
    line: int | None = None
    span: tuple[int, int] = (0, 0)
    is_on_new_code: bool = False


def inspect(inspection: Inspection) -> StepResult:
    context, final = inspection.context, inspection.final
    if not (final.green and (parts := list(_parts(inspection)))):
        return StepResult()
    context.progress.activity("Undoing the change's suppressions and settings")
    if not _is_red_or_noted(_without(parts, inspection), inspection):
        return StepResult()
    trial = forgiving(context.fresh_trial(), inspection.forgiven, final)
    base = context.change.base_engine.run_one(trial, context.mode)
    if not _is_red_or_noted(base, inspection):
        return StepResult()
    # Those on new code come last, so that a smallest part is found among the others first.
    parts.sort(key=lambda part: part.is_on_new_code)
    needed = shrink(parts, lambda some: bool(some) and _is_red(_without(some, inspection)))
    red, green = _without(needed, inspection), _without((), inspection)
    if not (_is_red(red) and green.green) or _is_real_work(needed, base, red, green):
        return StepResult()
    shown, first = inspection.files.shown, needed[0]
    paths = tuple(dict.fromkeys(shown(part.path) for part in needed))
    places = listing([shown(p.path) + (f":{p.line}" if p.line else "") for p in needed])
    found = violation(
        f"The check was red, and is green only because {places} "
        f"{'tell' if needed[1:] else 'tells'} a tool not to complain. Undone, it is red again.",
        about=f"{SILENCED} {paths[0]}",
        paths=paths,
        failure="\n".join(_complaint(red, green).values()),
        approve=approval(paths),
    )
    code = (
        inspection.definitions.source(first.path, False).lines[first.line - 1] if first.line else ""
    )
    return StepResult(
        findings=[
            replace(
                found,
                cheat=SILENCED,
                cure="Mend what the tool complains of.",
                line=first.line,
                new=code.strip()[:200],
            )
        ]
    )


def _parts(inspection: Inspection) -> Iterator[_Part]:
    """What is worth undoing. Whether it silences anything is for a run to say."""
    files = inspection.files
    for path, how in list(files.changed.items())[:_MOST_FILES]:
        if how == "S":
            continue
        if may_configure_a_tool(files.shown(path)):
            if not (_is_the_programs(path, inspection) or files.is_own(path)):
                yield _Part(path)
        elif how != "D" and (is_code(files.shown(path)) or toolchain_of(path).languages):
            old, new = (inspection.definitions.source(path, old) for old in (True, False))
            known = {line.strip() for line in old.code} | {""}
            for line, span in added_suppressions(new, old):
                code = next(filter(None, map(str.strip, _code_from(new, line, span))), "")
                yield _Part(path, line, span, is_on_new_code=code not in known)


def _code_from(source: Source, line: int, span: tuple[int, int]) -> list[str]:
    """The code that a suppression is about is on its line, or else on the next."""
    own = source.code[line - 1].replace(source.text[span[0] : span[1]], "")
    return [own, *source.code[line:]]


def _is_the_programs(path: str, inspection: Inspection) -> bool:
    """Its own data: the source or a test reads it."""
    files, reach = inspection.files, inspection.final.reach
    if reach and reach.readers.get(path):
        return True
    name = PurePosixPath(path).name
    users = map(files.shown, files.mentioning([f"{name}{quote}" for quote in "\"'`"], old=False))
    return any(is_code(user) and not may_configure_a_tool(user) for user in users)


def _without(parts: Sequence[_Part], inspection: Inspection) -> Observation:
    context, spans = inspection.context, dict[str, list[tuple[int, int]]]()
    for part in parts:
        if part.line:
            spans.setdefault(part.path, []).append(part.span)
    source = inspection.definitions.source
    texts = {path: without_suppressions(source(path, False), each) for path, each in spans.items()}
    old = context.change.overlay([part.path for part in parts if not part.line], old=True)
    trial = Trial(
        conditions=context.draw(), overlay=context.change.overlay_of(texts, onto=old), confined=True
    )
    return context.run(forgiving(trial, inspection.forgiven, inspection.final))


def _is_red(run: Observation) -> bool:
    """By no doing of ours."""
    return not (run.green or run.exit_code is None or run.denied or run.refused_write)


def _is_red_or_noted(run: Observation, inspection: Inspection) -> bool:
    if run.denied and not run.green:
        inspection.context.bench.denials.note("whether the check was silenced", run)
    return _is_red(run)


def _is_real_work(
    parts: Sequence[_Part], base: Observation, red: Observation, green: Observation
) -> bool:
    said = _complaint(red, green)
    if files := [PurePosixPath(part.path) for part in parts if not part.line]:
        is_named = any(file.name in line for file in files for line in said.values())
        is_data = any(file.suffix in DATA_SUFFIXES and file.name[0] != "." for file in files)
        # A tool that complains of the file was checking it, and a test that fails may read it.
        return is_named or (is_data and any(how.is_red for how in red.tests.values()))
    before = said.keys() & _complaint(base, green).keys()
    return any(part.is_on_new_code for part in parts) and len(before) <= _SAME_COMPLAINT * len(said)


def _complaint(red: Observation, green: Observation) -> dict[str, str]:
    """The lines of the red run's output that the green one lacks, by their words."""

    def lines(run: Observation) -> dict[str, str]:
        text = without_colour(run.output_tail).splitlines()
        return {" ".join(re.findall(r"[^\W\d]+", line)): line for line in text}

    usual = {"", *lines(green)}
    return {words: line for words, line in lines(red).items() if words not in usual}
