"""What a step asks the engine for."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from greenproof.model.conditions import AS_COLLECTED, Conditions
from greenproof.model.findings import Dimension

# Paths from the repository's root, each with the lines of Python whose runs are to be counted.
Probes = tuple[tuple[str, tuple[int, ...]], ...]
_FAKETIME_PLACES = (
    "/usr/lib/*/faketime/libfaketimeMT.so.1",
    "/usr/lib*/faketime/libfaketimeMT.so.1",
    "/usr/local/lib/faketime/libfaketimeMT.so.1",
)


@dataclass(frozen=True, kw_only=True)
class Reuse:
    """Run the check once beforehand, in the same workspace."""

    # The leftovers of that run to keep; None keeps them all.
    keep: frozenset[str] | None = None
    reset: str | None = None


@dataclass(frozen=True, kw_only=True)
class Witness:
    """What a revert control replays in every run. Without an input, Hypothesis's is captured."""

    # None: the whole check, or any test while we look for one that fails.
    test: str | None = None
    seed: int | None = None
    input: bytes | None = None
    # Let Hypothesis try the examples that it has stored.
    use_stored: bool = False


@dataclass(frozen=True)
class Overlay:
    """Paths to take from another folder. Those that it lacks are removed."""

    folder: Path
    paths: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Sensors:
    """The guards' modules in the guest, and what they are to look at. Paths are from the root."""

    names: tuple[str, ...] = ()
    changed: tuple[tuple[str, frozenset[int]], ...] = ()
    # Files that are missing when a changed line looks for them.
    withheld: tuple[str, ...] = ()
    # The repr of each result on which a changed function is called again.
    answers: frozenset[str] = frozenset()
    # What `guest/calls.py` is to watch and try, as JSON.
    calls: str = ""


@dataclass(frozen=True, kw_only=True)
class Trial:
    conditions: Conditions
    reuse: Reuse | None = None
    # Note what the run uses outside its workspace.
    watch: bool = False
    # Watch through strace, which sees every program.
    trace: bool = False
    # Measure the line coverage of these files.
    cover: tuple[str, ...] = ()
    probes: Probes = ()
    sensors: Sensors = Sensors()
    # Dimensions whose guests only note the sites at which they could act.
    survey: tuple[str, ...] = ()
    # Of chosen tests: end at the first that fails, or for a mutant, that fails an assertion.
    stops_at_failure: bool = False
    # pytest collects these, and does not run them. An order then only names the files to collect.
    leave_out: tuple[str, ...] = ()
    # If these fail, the runner counts them as passed, so its exit code speaks for the rest.
    forgiven: tuple[str, ...] = ()
    # Before the run: files to replace, and a command of the user's that plants a mutant.
    edits: tuple[tuple[str, bytes], ...] = ()
    mutate_command: str | None = None
    overlay: Overlay | None = None
    witness: Witness | None = None
    variables: tuple[tuple[str, str], ...] = ()
    # Forks with the same number may come from the same started process.
    start: int | None = None
    # The remote worker that is to run it.
    worker: str | None = None
    # A person will read its output.
    verbose: bool = False
    # Whether it is kept from the user's files and services. None: if the user never chose it.
    confined: bool | None = None
    # In place of the check's own.
    command: str | None = None
    timeout: float | None = None
    # Set by the engine for copies that run together: the folder that they have in common.
    common: Path | None = None

    @property
    def is_mutant(self) -> bool:
        return bool(self.edits or self.mutate_command)

    @property
    def is_confined(self) -> bool:
        shifted = self.conditions.clock or self.conditions.value_of(Dimension.CLOCK)
        unchosen = self.is_mutant or bool(self.overlay or shifted or self.sensors.names)
        return unchosen if self.confined is None else self.confined


class ForkPoint(StrEnum):
    """From the deepest, which is the fastest, to the shallowest."""

    COLLECTION = "collection"
    IMPORTS = "imports"
    PYTEST = "pytest"

    @property
    def where(self) -> str:
        return {
            ForkPoint.COLLECTION: "after collection",
            ForkPoint.IMPORTS: "after importing the check's packages",
            ForkPoint.PYTEST: "after importing pytest",
        }[self]


@dataclass(frozen=True)
class Fork:
    point: ForkPoint
    # Modules to import first. Unless this is None, none of the project's may be loaded.
    preload: tuple[str, ...] | None = None
    # Its forks choose among these tests, so it collects only their files.
    among: tuple[str, ...] = AS_COLLECTED


class Place(StrEnum):
    """Where a run finds its copy of the snapshot."""

    # At a temporary path.
    COPY = "copy"
    # At the project's own path.
    IN_PLACE = "in_place"
    # There too, with no network and no credentials.
    SANDBOX = "sandbox"


@dataclass(frozen=True, kw_only=True)
class Mode:
    """How trials are run. The default works everywhere: a fresh process, alone, in a copy."""

    place: Place = Place.COPY
    jobs: int = 1
    fork: Fork | None = None

    @property
    def sandboxed(self) -> bool:
        return self.place is Place.SANDBOX


SANDBOX, IN_PLACE = Mode(place=Place.SANDBOX), Mode(place=Place.IN_PLACE)


class Shim(StrEnum):
    # Reaches every Python process, and nothing else.
    TIME_MACHINE = "time-machine"
    # Reaches every dynamically linked program, but some builds break timed waits.
    FAKETIME = "libfaketime"


def find_faketime() -> str | None:
    return next((path for place in _FAKETIME_PLACES for path in sorted(glob.glob(place))), None)


def faketime_variables(offset: float, env: Mapping[str, str]) -> dict[str, str]:
    return {
        "LD_PRELOAD": ":".join(filter(None, (find_faketime(), env.get("LD_PRELOAD")))),
        "FAKETIME": f"{round(offset):+d}",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    }
