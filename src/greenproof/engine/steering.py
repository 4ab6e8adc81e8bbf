"""Turning a trial into what the check is started with: a command, variables, and a plan file."""

import marshal
from pathlib import Path

from greenproof.engine.context import Context
from greenproof.engine.trial import Fork, Trial
from greenproof.guest import plan
from greenproof.workspaces.base import Launch, Workspace


class Steering:
    def __init__(self, context: Context, workspace: Workspace, folder: Path) -> None:
        self._context, self._workspace, self._folder = context, workspace, folder
        template, root = workspace.template, workspace.seen_root
        # What to call this workspace's paths, so that they read the same from every other.
        self.aliases = [(str(workspace.temp), "<tmp>"), (str(root), str(template.root))]
        self._places = {
            "aliases": self.aliases,
            "root": f"{root}/",
            "origins": tuple(f"{origin}/" for origin in template.origins if origin != root),
            "lent": tuple(f"{real}/" for real in template.lent.values()),
        }

    def write_plan(self, trial: Trial, fork: Fork | None = None, control: int = -1) -> None:
        instructions = {
            **self._places,
            "seed": trial.conditions.seed,
            "watch": trial.watch,
            "fork": fork and fork.point.value,
            "preload": fork.preload if fork else (),
            "control": control,
        }
        data = marshal.dumps(instructions, plan.MARSHAL_VERSION)
        # Truncating a file that has data makes ext4 flush it, which costs more than a fork.
        (self._folder / plan.PLAN_FILE).unlink(missing_ok=True)
        (self._folder / plan.PLAN_FILE).write_bytes(data)

    def launch(self, trial: Trial, fork: Fork | None = None, control: int = -1) -> Launch:
        self.write_plan(trial, fork, control)
        conditions = trial.conditions
        command, env = self._context.kit.equip(self._context.check.command, self._context.env)
        env["GREENPROOF_SEED"] = str(conditions.seed)
        if conditions.hash_seed is not None:
            env["PYTHONHASHSEED"] = str(conditions.hash_seed)
        return self.bare_launch(command, env)

    def bare_launch(self, command: str, env: dict[str, str]) -> Launch:
        return self._workspace.launch(command, {**env, plan.RUN_VARIABLE: str(self._folder)})

    def portable(self, text: str) -> str:
        for path, name in self.aliases:
            text = text.replace(path, name)
        return text
