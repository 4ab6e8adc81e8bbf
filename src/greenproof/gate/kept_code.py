"""Keeping compiled Python from one stop to the next, in .greenproof/compiled.

The gate does without, since whoever made the change could have written that folder.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from greenproof.judge.context import Context
from greenproof.model.step_result import StepResult
from greenproof.repo.stored import state_folder

_NAME = "compiled"


def take_compiled(context: Context, so_far: StepResult) -> StepResult:
    if (ours := context.engine.template.compiled) and not context.request.fresh:
        _copy_missing_or_newer(state_folder(context.request.workdir) / _NAME, ours)
    return StepResult()


def keep_compiled(context: Context, so_far: StepResult) -> StepResult:
    if ours := context.engine.template.compiled:
        _copy_missing_or_newer(ours, state_folder(context.request.workdir) / _NAME)
    return StepResult()


def _copy_missing_or_newer(source: Path, target: Path) -> None:
    # A file that is lost only costs time.
    with suppress(OSError):
        for file in () if source.is_symlink() or target.is_symlink() else source.glob("?" * 16):
            copy = target / file.name
            if not (copy.exists() and copy.stat().st_mtime >= file.stat().st_mtime):
                target.mkdir(exist_ok=True)
                shutil.copy2(file, unfinished := copy.with_suffix(f".{os.getpid()}"))
                unfinished.replace(copy)
