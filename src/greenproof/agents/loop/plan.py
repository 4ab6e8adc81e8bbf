"""What the user asked of a loop, and its task list."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from greenproof.agents.loop.progress import MonitorSettings
from greenproof.agents.zone.zone import Zone
from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.model.text import listing
from greenproof.model.values import sentence, suggest
from greenproof.repo.yaml_files import Section, load_yaml


@dataclass(frozen=True, kw_only=True)
class Goal:
    """A task of a list, or the one check of a plain loop."""

    command: str
    id: str | None = None
    prompt: str = ""


@dataclass(frozen=True, kw_only=True)
class LoopPlan:
    agent: str
    goals: tuple[Goal, ...]
    monitor: MonitorSettings
    max_iterations: int
    max_time: float | None
    agent_timeout: float
    patience: int
    failures_command: str | None
    zone: Zone | None
    # As they were given, for --resume.
    flags: Mapping[str, object]


class Halt(Exception):
    """The loop stops, for a reason that is no error of ours or of a command's."""

    def __init__(self, reason: Reason, detail: str, command: str | None = None) -> None:
        super().__init__(detail)
        self.reason, self.command = reason, command


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("It may not hold a NUL character")
    return os.fsdecode(text.encode())


TaskId = Annotated[
    str, BeforeValidator(lambda id_: str(id_) if isinstance(id_, int) else id_, str | int)
]


class Task(Section):
    id: TaskId
    check: str | None = None
    depends_on: Annotated[
        tuple[TaskId, ...], BeforeValidator(_as_list, list[str | int] | str | int)
    ] = ()
    # It must fit in a variable.
    prompt: Annotated[str, Field(max_length=20_000), AfterValidator(_without_nul)] | None = None


class TaskList(Section):
    version: Literal[1] = 1
    tasks: Annotated[tuple[Task, ...], BeforeValidator(_as_list)] = ()


def load_tasks(path: Path) -> list[Task]:
    """In an order in which they can be done."""
    listed = load_yaml(path, TaskList).tasks
    tasks = {task.id: task for task in listed}
    for task in listed:
        if tasks[task.id] is not task:
            raise UsageError(f"{path} has two tasks with the id {task.id}.", "Rename one.")
        if unknown := [name for name in task.depends_on if name not in tasks]:
            raise UsageError(
                f"In {path}, {task.id} depends on {unknown[0]}, which is no task.",
                sentence(ValueError(suggest(unknown[0], list(tasks)))),
            )
    if unchecked := [task.id for task in listed if not (task.check or "").strip()]:
        raise GreenproofError(
            Reason.CHECK_INADEQUATE,
            f"Without a check, nothing shows that {listing(unchecked)} is done.",
            f"Give each task in {path} a check of its own.",
        )
    if not tasks:
        raise GreenproofError(
            Reason.NO_ACTIONABLE_TASKS, f"{path} lists no task.", "Add one under `tasks:`."
        )
    sorter = TopologicalSorter({task.id: task.depends_on for task in listed})
    try:
        return [tasks[name] for name in sorter.static_order()]
    except CycleError as error:
        raise GreenproofError(
            Reason.NO_ACTIONABLE_TASKS,
            f"The tasks {listing(error.args[1][1:], 6)} wait for each other.",
            "Break the circle in depends_on.",
        ) from None
