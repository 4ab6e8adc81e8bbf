"""What a workflow tells whoever is waiting for it."""

from typing import Protocol


class Progress(Protocol):
    def note(self, text: str) -> None:
        """A line that stays."""

    def activity(self, text: str) -> None:
        """What is going on now, for work of unknown length."""

    def counted(self, *, runs: int, planned: int, flakes: int, seconds_left: float | None) -> None:
        """The state of the count."""
