"""Turning a trial into what the check is started with: a command, variables, and a plan file."""

import marshal
import os
import shlex
import time
from dataclasses import replace
from pathlib import Path

from greenproof.engine import lane_context
from greenproof.engine.lane_context import Context
from greenproof.engine.trial import Fork, Shim, Trial, faketime_variables
from greenproof.engine.watching import under_strace
from greenproof.engine.workspaces.base import Launch, Workspace
from greenproof.engine.workspaces.confinement import launch_in
from greenproof.guest import plan
from greenproof.model.secrets import own_secrets
from greenproof.toolchains.known import OPTIONS, TEST_PATHS
from greenproof.toolchains.results import Reader


def _bytecode_places(context: Context, workspace: Workspace) -> tuple[str, tuple[str, ...]] | None:
    """Where to keep the bytecode that is missing from which borrowed folders."""
    template = workspace.template
    inside = (workspace.seen_root / path for path in template.linked)
    folders = tuple(f"{path}/" for path in {*inside, *template.borrowed.values()})
    return (str(context.scratch / "caches/bytecode"), folders) if folders else None


def _for_guests(trial: Trial) -> dict[str, str]:
    varied = {v.dimension.value: v.value for v in trial.conditions.varied if v.in_guest}
    return dict.fromkeys(map(str, trial.survey), "@") | varied


class Steering:
    def __init__(
        self, context: Context, workspace: Workspace, folder: Path, reader: Reader
    ) -> None:
        self._reader, self._lane = reader, lane_context.take()
        self._context, self._workspace, self._folder = context, workspace, folder
        template, root = workspace.template, workspace.seen_root
        # What to call this workspace's paths, so that they read the same from every other.
        self.aliases = [(str(workspace.temp), "<tmp>"), (str(root), str(template.root))]
        self._places = {
            "aliases": self.aliases,
            # Where each one is in its variable, so that no value is written down or sent away.
            "secrets": [
                (name, len(whole), whole.index(value), len(value), label)
                for name, value, label in own_secrets().found
                for whole in [os.environ[name]]
            ],
            "root": f"{root}/",
            "subfolder": "".join(f"{part}/" for part in Path(template.subfolder).parts),
            "test_paths": TEST_PATHS,
            "origins": tuple(f"{origin}/" for origin in template.origins if origin != root),
            "linked": tuple(f"{real}/" for real in template.linked.values()),
            "bytecode": None if context.is_remote else _bytecode_places(context, workspace),
            "compiled": not context.is_remote and workspace.compiled and str(workspace.compiled),
            "own_packages": str(context.kit.own_packages),
        }

    def write_plan(self, trial: Trial, fork: Fork | None = None, control: int = -1) -> None:
        conditions, witness, now = trial.conditions, trial.witness, time.time()
        varied: dict[str, object] = {**_for_guests(trial)}
        if conditions.clock and self._context.shim is Shim.TIME_MACHINE:
            varied["date_shift"] = conditions.clock - now
        instructions = {
            **self._places,
            "seed": conditions.seed,
            "order": conditions.order,
            "shuffle": conditions.shuffle,
            "verbose": trial.verbose,
            "twice": conditions.twice,
            "xdist": conditions.xdist,
            "step_file": trial.common and str(trial.common / "steps"),
            "varied": varied,
            "real_start": now,
            "cover": trial.cover,
            "probes": trial.probes,
            "sensors": trial.sensors.names,
            "changed": dict(trial.sensors.changed),
            "withheld": trial.sensors.withheld,
            "answers": trial.sensors.answers,
            "calls": trial.sensors.calls,
            "stops_at_failure": trial.stops_at_failure,
            "leave_out": trial.leave_out,
            "forgiven": trial.forgiven,
            "writes_coverage": bool(self._context.check.coverage_file),
            "edited": [path for path, _ in trial.edits],
            "watch": trial.watch,
            "witness": witness
            and {
                "test": witness.test,
                "seed": witness.seed,
                "has_input": witness.input is not None,
                "use_stored": witness.use_stored,
            },
            "fork": fork and fork.point.value,
            "preload": fork and fork.preload,
            "control": control,
        }
        data = marshal.dumps(instructions, plan.MARSHAL_VERSION)
        # Truncating a file that has data makes ext4 flush it, which costs more than a fork.
        (self._folder / plan.PLAN_FILE).unlink(missing_ok=True)
        (self._folder / plan.PLAN_FILE).write_bytes(data)

    def launch(
        self,
        trial: Trial,
        fork: Fork | None = None,
        control: int = -1,
        trace_log: Path | None = None,
    ) -> Launch:
        self.write_plan(trial, fork, control)
        context, conditions = self._context, trial.conditions
        command, env = context.kit.equip(trial.command or context.check.command, context.env)
        env |= conditions.variables() | {
            "GREENPROOF_SEED": str(conditions.seed),
            **dict(trial.variables),
        }
        # Node and Go read no plan.
        if varied := _for_guests(trial):
            env |= {f"GREENPROOF_{name.upper()}": value for name, value in varied.items()}
            env["GREENPROOF_ROOT"] = f"{self._workspace.seen_root}/"
        if trial.sensors.calls:
            env["GREENPROOF_CALLS"] = "1"
        if trial.stops_at_failure:
            env["GREENPROOF_STOPS_AT_FAILURE"] = "1"
        command = conditions.in_shell(command)
        own_coverage = bool(trial.cover) and not context.check.coverage_file
        env |= self._reader.variables(conditions, cover=own_coverage)
        if trial.witness and trial.witness.input is not None:
            (self._folder / plan.INPUT_FILE).write_bytes(trial.witness.input)
            env["GREENPROOF_INPUT"] = str(self._folder / plan.INPUT_FILE)
        if conditions.clock and context.shim is Shim.FAKETIME:
            env |= faketime_variables(conditions.clock - time.time(), env)
        launch = self.bare_launch(command, env, trace_log)
        if trial.common:
            return replace(launch, env=launch.env | {"TMPDIR": os.fspath(trial.common / "t")})
        return launch

    def bare_launch(
        self, command: str, env: dict[str, str], trace_log: Path | None = None
    ) -> Launch:
        if trace_log:
            command = f"exec {shlex.join(under_strace(['/bin/sh', '-c', command], trace_log))}"
        own = {plan.RUN_VARIABLE: str(self._folder), "GREENPROOF_LANE": str(self._lane)}
        for name, words in OPTIONS.items():
            own[name] = f"{env.get(name, '')} {words.format(run=self._folder)}".lstrip()
        return launch_in(self._workspace, command, env | own, self._context.disposable)

    def close(self) -> None:
        lane_context.give_back(self._lane)

    def portable(self, text: str) -> str:
        for path, name in self.aliases:
            text = text.replace(path, name)
        return text
