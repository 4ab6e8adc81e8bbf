"""What all lanes of an engine have in common, and the number that tells each apart."""

import itertools
import threading
from dataclasses import dataclass, field
from pathlib import Path

from greenproof.engine.trial import Shim
from greenproof.model.request import Check
from greenproof.toolchains.guest_kit import GuestKit

# The limit for a run until we know how long one takes, and for --setup and --reset.
FIRST_TIMEOUT = 30 * 60.0
_taken: set[int] = set()
_lock = threading.Lock()


@dataclass(kw_only=True)
class Context:
    check: Check
    env: dict[str, str]
    scratch: Path
    kit: GuestKit
    timeout: float
    is_remote: bool
    # Every run is confined, as those of an old tree are.
    confined: bool = False
    # The services that a confined run may reach.
    disposable: tuple[str, ...] = ()
    # Those for lack of which --setup failed. Every run then lacks them too.
    denied_to_setup: tuple[str, ...] = ()
    # The borrowed paths that each workspace gets a copy of, since the check writes to them.
    copied: frozenset[Path] = frozenset()
    shim: Shim | None = None
    cancel: threading.Event = field(default_factory=threading.Event)


def take() -> int:
    """The lowest, since each may leave a database behind."""
    with _lock:
        _taken.add(number := next(n for n in itertools.count(1) if n not in _taken))
    return number


def give_back(number: int) -> None:
    _taken.discard(number)
