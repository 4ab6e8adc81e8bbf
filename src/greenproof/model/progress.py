"""What a command tells whoever is waiting for it, and how they stop it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from threading import Event

from greenproof.model.secrets import masked
from greenproof.model.text import duration, percent, plural


class Progress:
    def __init__(
        self, tell: Callable[[str], object] | None = None, cancel: Event | None = None
    ) -> None:
        self._tell, self.cancel = tell, cancel or Event()

    def note(self, text: str) -> None:
        """A line that stays."""
        if self._tell:
            self._tell(masked(text))

    def activity(self, text: str) -> None:
        """What is going on now, for work of unknown length."""
        self.note(text)

    def counted(self, runs: int, planned: int, describe: Callable[[], str]) -> None:
        """The state of the count, which takes time to put into words."""
        if self._tell:
            self._tell(describe())

    def interruptible(self) -> AbstractContextManager[None]:
        """Around the work, and not around the clean-up that follows it."""
        return nullcontext()


def describe_count(runs: int, planned: int, flakes: int, bound: float, left: float | None) -> str:
    rest = "process starts first" if left is None else f"{duration(left)} left"
    return f"{runs:,}/{planned:,} runs, {plural(flakes, 'flake')}, bound {percent(bound)}, {rest}"
