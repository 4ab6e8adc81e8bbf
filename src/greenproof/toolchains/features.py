"""What a language gets under a test runner. `init` and the README's table both say it from here."""

from collections.abc import Iterator
from typing import NamedTuple

from greenproof.model.findings import Dimension
from greenproof.toolchains.base import Toolchain, Traits
from greenproof.toolchains.clocks import ClockTests
from greenproof.toolchains.known import TOOLCHAINS

COVERAGE, SHIFTED_CLOCK = "Coverage", "Shifted clock"
JUNIT, PARALLEL = "--junit", "parallel tests"


class Feature(NamedTuple):
    name: str
    # How much of it there is. Empty: none.
    extent: str
    # The flag, library or setting that would give it.
    needs: str = ""


def runners_of(toolchain: Toolchain) -> list[Traits]:
    """Each as it first comes, and not its other set-ups."""
    by_title: dict[str, Traits] = {}
    for traits in all_traits(toolchain):
        by_title.setdefault(traits.title, traits)
    return [traits for title, traits in by_title.items() if title]


def all_traits(toolchain: Toolchain) -> list[Traits]:
    return list(toolchain.framework.traits.values()) if toolchain.framework else []


def features(toolchain: Toolchain, runner: Traits | None) -> list[Feature]:
    """Without a runner, there is only the check's exit code."""
    traits, languages = runner or Traits(), toolchain.languages.values()
    is_covered = toolchain.has_sensors or traits.covers or any(one.marking for one in languages)
    order = "searched" if traits.takes_an_order else "shuffled" * traits.shuffles
    times_threads = traits.shares_threads or Dimension.THREAD_SCHEDULE in traits.varies
    may_share_threads = any(one.shares_threads for one in all_traits(toolchain))
    cheats = list(_finds_cheats(toolchain, has_results=bool(runner)))
    clock = ClockTests(f"{toolchain.programs.partition('|')[0]} ", None)

    def feature(name: str, is_there: object, needs: str = "") -> Feature:
        return Feature(name, "yes") if is_there else Feature(name, "", needs)

    return [
        feature("Flake bound, hermeticity, old tests on new code", True),
        feature("Results for each test", runner, JUNIT),
        feature(COVERAGE, is_covered, "--coverage-file"),
        feature("Mutants", languages, "--mutate-cmd"),
        Feature("Cheats in the source", f"{sum(cheats)} of {len(cheats)}"),
        feature("New tests on the old code", runner, JUNIT),
        feature("Old and new behaviour, side by side", toolchain.spelling and runner),
        Feature("Test order", order),
        feature("Thread timing", times_threads, PARALLEL * may_share_threads),
        feature(SHIFTED_CLOCK, toolchain.has_sensors, "" if clock.why_never else "libfaketime"),
        feature("Two readings of the clock", Dimension.CLOCK in traits.varies),
        feature("Excusing an always-red test", traits.forgives or traits.shuffles),
    ]


def where_to_get(name: str) -> list[Traits]:
    """The runners under which a feature needs nothing more."""
    return [
        runner
        for toolchain in TOOLCHAINS
        for runner in runners_of(toolchain)
        if any(one.name == name and one.extent for one in features(toolchain, runner))
    ]


def _finds_cheats(toolchain: Toolchain, *, has_results: bool) -> Iterator[bool]:
    def knows(method: str) -> bool:
        return getattr(type(toolchain), method) is not getattr(Toolchain, method)

    by_experiment = {
        "runner_detection": toolchain.has_sensors or toolchain.runner_traces,
        "special_case": toolchain.languages,
        "read_answers": knows("expectations"),
        "equal_to_anything": knows("expectations"),
        "call_count": toolchain.has_sensors,
        "swallowed_failure": knows("broad_handlers"),
    }
    # A silenced check is found in any language.
    yield True
    yield from (has_results and bool(is_able) for is_able in by_experiment.values())
