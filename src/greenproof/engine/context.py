"""What all lanes of an engine have in common."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from greenproof.engine.clock import Shim
from greenproof.engine.guest_kit import GuestKit
from greenproof.rules.check import Check

# The limit for a run until we know how long one takes, and for --setup and --reset.
FIRST_TIMEOUT = 30 * 60.0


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
