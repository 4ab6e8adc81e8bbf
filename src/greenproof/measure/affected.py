"""The tests that a change can affect, the likeliest first."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from greenproof.measure.change import Change, is_unread_doc
from greenproof.model.observation import Observation
from greenproof.model.test_id import TestId, by_file
from greenproof.toolchains.known import is_test_module, toolchain_of
from greenproof.toolchains.results import choosable


@dataclass(frozen=True)
class Affected:
    tests: tuple[str, ...] = ()
    # No other test runs the change. One may still use a result that a fixture or a cache kept.
    complete: bool = False


def affected_tests(change: Change, run: Observation) -> Affected:
    """`run` is a whole one, with probes if the check has a Python within our reach."""
    tests, paths = choosable(run), [p for p in change.files if not is_unread_doc(p, run)]
    by_module = by_file(tests)
    reaching: set[str] = set()
    neighbours: list[str] = []
    complete = True
    for path in paths:
        own = [t for name in by_module if f"/{path}".endswith(f"/{name}") for t in by_module[name]]
        hits = run.reach.tests_of(path) if run.reach else set()
        reaching |= hits
        neighbours += own or (() if hits - {""} else named_after(path, by_module))
        complete &= bool(own) or change.acts_only_in_tests(path)
    reached = sorted(filter(reaching.__contains__, tests), key=run.results.seconds_of)
    place = {test: number for number, test in enumerate(reached)}
    lines = (
        line for path in paths if run.reach for line in run.reach.counts.get(path, {}).values()
    )
    # So that even a small sample runs every changed line.
    quickest = (
        min(users, key=place.__getitem__) for line in lines if (users := line.keys() & place.keys())
    )
    ranked = (*edited_tests(change, tests), *quickest, *spread(reached), *neighbours)
    return Affected(tuple(dict.fromkeys(ranked)), complete)


def only_defines(change: Change) -> bool:
    """Whether its source sets no value at import, so that it acts through its functions alone."""
    run, sources = change.probed_run, {source.path: source for source in change.code.touched}
    for path in change.files:
        if is_unread_doc(path, run) or is_test_module(path):
            continue
        source, reach = sources.get(path), run.reach
        if not (source and source.toolchain.has_sensors and reach) or path in reach.uncounted:
            return False
        is_called_at_import = "" in reach.tests_of(path, source.new.body_lines())
        if is_called_at_import or (path in reach.counts and source.sets_other_values):
            return False
    return True


def edited_tests(change: Change, tests: Iterable[str]) -> list[str]:
    """Those whose own code is new or differs. Then those of a changed file that may be."""
    found = [
        (change.is_edited(test, path), test.text)
        for test in map(TestId, tests)
        for path in change.files_with_edited_tests
        if test.is_in(path) or (toolchain_of(path).tests_by_folder and change.is_edited(test, path))
    ]
    return [test for wanted in (True, None) for how, test in found if how is wanted]


def named_after(path: str, by_module: Mapping[str, list[str]]) -> list[str]:
    """The tests of the files that have this one's name in theirs, or of the package it is in."""
    file = PurePosixPath(path)
    stem = file.name.partition(".")[0].strip("_")
    stem = file.parent.name if stem in ("init", "index") else stem
    by_folder = toolchain_of(path).tests_by_folder
    return [
        test
        for module, tests in by_module.items()
        if (module.endswith(str(file.parent)) if by_folder else stem and stem in module)
        for test in tests
    ]


def spread(tests: Iterable[str]) -> list[str]:
    """Each function's first case, then each one's second, so that a sample is a varied one."""
    turns: dict[str, int] = {}

    def turn(test: str) -> int:
        function = TestId(test).without_parameters
        turns[function] = turns.get(function, 0) + 1
        return turns[function]

    return sorted(tests, key=turn)


def fitting(tests: Iterable[str], seconds: Mapping[str, float], allowed: float) -> list[str]:
    """The earliest that take no longer than `allowed` together."""
    chosen = []
    for test in tests:
        if (cost := seconds_for([test], seconds)) <= allowed:
            chosen.append(test)
            allowed -= cost
    return chosen


def seconds_for(tests: Iterable[str], seconds: Mapping[str, float]) -> float:
    """A test's own time leaves out what the runner spends on it."""
    return sum(seconds.get(test, 0) + 0.001 for test in tests)
