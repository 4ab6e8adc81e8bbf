"""Progress on stderr: a live bar on a terminal, and an occasional line anywhere else."""

import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from rich.progress import BarColumn, SpinnerColumn, TextColumn
from rich.progress import Progress as Bar

from greenproof.cli.interrupts import Interrupts
from greenproof.model.progress import Progress
from greenproof.model.text import safe
from greenproof.report.console import Page


class ProgressDisplay(Progress):
    def __init__(self, interrupts: Interrupts) -> None:
        super().__init__()
        self._interrupts = interrupts
        self.page = Page(sys.stderr)
        self._interval = 0.2 if self.page.fancy else 15.0
        self._shown = time.monotonic()
        self._bar = Bar(
            SpinnerColumn("dots" if self.page.unicode else "line"),
            BarColumn(bar_width=20),
            TextColumn("{task.description}", markup=False),
            console=self.page.console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("", total=None)

    def __enter__(self) -> "ProgressDisplay":
        if self.page.fancy:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.page.fancy:
            self._bar.stop()

    def interruptible(self) -> AbstractContextManager[None]:
        return self._interrupts.allowed()

    def note(self, text: str) -> None:
        self.page.line((text, "dim"))

    def activity(self, text: str) -> None:
        if not self.page.fancy and time.monotonic() - self._shown >= self._interval:
            self._shown = time.monotonic()
            self.note(f"{text}...")
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(safe(text), total=None)

    def counted(self, runs: int, planned: int, describe: Callable[[], str]) -> None:
        if time.monotonic() - self._shown < self._interval:
            return
        self._shown = time.monotonic()
        text = describe()
        if self.page.fancy:
            self._bar.update(self._task, description=text, completed=runs, total=planned)
        else:
            self.note(text)
