"""Writing a workflow that gates a project's pull requests."""

import json
import os
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import yaml

from greenproof.model.errors import UsageError
from greenproof.repo.git import Git
from greenproof.repo.history import current_branch, trunks
from greenproof.toolchains.base import Folder, Installer
from greenproof.toolchains.known import TOOLCHAINS

# No account that publishes can have an underscore, so this never runs a stranger's action.
_UNKNOWN_OWNER = "YOUR_ORG"


def plan_workflow(workdir: Path) -> Callable[[str], tuple[str, str]]:
    """A function that writes it for a check, and returns its path and what is left to do."""
    git = Git(workdir)
    if git.attempt("rev-parse", "--show-toplevel").returncode:
        raise UsageError(f"{workdir} is in no git repository.", "Run `git init`, or drop --ci.")
    root = Path(git.text("rev-parse", "--show-toplevel"))
    folder = os.path.relpath(workdir, root)
    suffix = "" if folder == "." else "-" + re.sub(r"[^A-Za-z0-9]+", "-", folder)
    path = root / f".github/workflows/greenproof{suffix}.yml"
    shown, branch, action = os.path.relpath(path, workdir), _trunk(git), _action()
    if "${{" in folder:
        raise UsageError(f"GitHub would read {folder} as an expression.", "Rename that folder.")

    def write(check: str) -> tuple[str, str]:
        if os.path.lexists(path):
            return str(path), f"{shown} exists already, and was left as it is."
        set_up = list(_set_up(Folder(workdir), folder, check))
        inputs = {"approve-label": "tests-approved"} | ({"workdir": folder} if suffix else {})
        steps = yaml.safe_dump(
            [*set_up, {"uses": action, "with": inputs}], sort_keys=False, width=1000
        )
        values = {
            "branch": json.dumps(re.sub(r"[+!\]]", r"\\\g<0>", branch), ensure_ascii=False),
            "job": f"gate{suffix}",
            "steps": textwrap.indent(steps, " " * 6).rstrip(),
            "action": action,
        }
        template = Path(__file__).with_suffix(".yml").read_text()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="surrogateescape") as file:
            file.write(re.sub(r"@(\w+)@", lambda found: values[found[1]], template))
        said = f"Wrote {shown}. "
        said += "Its set-up steps are a guess. " if set_up else "Add steps that set up your tests. "
        if action.startswith(_UNKNOWN_OWNER):
            said += f"Replace {_UNKNOWN_OWNER} with the account that has your copy of greenproof. "
        return str(path), f"{said}On GitHub, require the check `gate{suffix}` for {branch}."

    return write


def _set_up(project: Folder, folder: str, check: str) -> Iterator[dict[str, object]]:
    for step in (step for toolchain in TOOLCHAINS for step in toolchain.ci_set_up(project, check)):
        if not isinstance(step, Installer):
            yield {"run": step} | ({} if folder == "." else {"working-directory": folder})
            continue
        version = {f"{step.tool}-version": step.version}
        if step.version_file and project.has(step.version_file):
            version = {f"{step.tool}-version-file": str(Path(folder, step.version_file))}
        action = f"actions/setup-{step.tool}@{step.release}"
        yield {"uses": action, "with": version | dict(step.inputs)}


def _trunk(git: Git) -> str:
    name = next(iter(trunks(git)), current_branch(git))
    remote, _, branch = name.partition("/")
    return branch if remote in git.text("remote").split() and branch else name


def _action() -> str:
    """The very commit that this greenproof was installed from, if that is on GitHub."""
    with suppress(metadata.PackageNotFoundError, ValueError, KeyError):
        source = json.loads(metadata.distribution("greenproof").read_text("direct_url.json") or "")
        if found := re.search(r"[/@]github\.com/([\w-]+/[\w.-]+?)(\.git)?/?$", source["url"]):
            return f"{found[1]}@{source['vcs_info']['commit_id']}"
    return f"{_UNKNOWN_OWNER}/greenproof@main"
