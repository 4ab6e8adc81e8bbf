"""What a user of greenproof can rely on, as seen from outside.

Run with a release's own Python, this writes that release's `released.json`:

    RELEASE/.venv/bin/python tests/contract/surface.py
"""

import enum
import inspect
import json
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import greenproof

RELEASED = Path(__file__).with_name("released.json")


def commands(project, words=()):
    """For each command, its flags and whether each takes a value, as its help lists them."""
    shown = project.greenproof(*words, "--help")
    assert shown.exit_code == 0, shown
    rows = shown.stdout.partition("ptions:\n")[2]
    listed = re.findall(r"^  (-[\w-]+(?:(?:, | / )-[\w-]+)*)( \S)?", rows, re.MULTILINE)
    flags = {flag: bool(value) for names, value in listed for flag in re.split(", | / ", names)}
    found = {" ".join(words): flags}
    for name in re.findall(r"^  (\w[\w-]*)", rows, re.MULTILINE):
        found |= commands(project, (*words, name))
    return found


def shape(value, path="$"):
    """Each key, by its path, with its JSON type. A null promises only that the key is there."""
    kinds = {dict: "object", list: "array", str: "string", bool: "boolean"}
    found = {path} if value is None else {path, f"{path} {kinds.get(type(value), 'number')}"}
    if isinstance(value, dict):
        for key, member in value.items():
            found |= shape(member, f"{path}.{key}")
    elif isinstance(value, list):
        for member in value:
            found |= shape(member, f"{path}[]")
    return found


def answer(result):
    keys = shape(result.json)
    typed = {key.rpartition(" ")[0] for key in keys}
    return {
        "ending": [result.exit_code, result.json.get("status"), result.json.get("halt_reason")],
        "keys": sorted(keys - typed),
    }


def python_names():
    """Each public name and member, with its parameters, or its value in an enum."""
    found = {}
    for name in greenproof.__all__:
        value = getattr(greenproof, name)
        if isinstance(value, enum.EnumType):
            found |= {f"{name}.{member.name}": member.value for member in value}
            continue
        found[name] = _parameters(value)
        for member in dir(value) if inspect.isclass(value) else ():
            if not (member.startswith("_") or hasattr(Exception, member)):
                found[f"{name}.{member}"] = _parameters(getattr(value, member))
    return found


def _parameters(value):
    if not callable(value):
        return None
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(value).parameters.values()
    ]


def documented_exit_codes(root):
    """For each halt reason, the first exit code in its row of the manual's table."""
    manual = (root / "docs/reference.md").read_text()
    rows = re.findall(r"^\| (\d+)[\d, ]* \|([^|]*)\|", manual, re.MULTILINE)
    return {reason: int(code) for code, cell in rows for reason in re.findall(r"`(\w+)`", cell)}


def _record():
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from contract.scenarios import SCENARIOS
    from preloading import Preloaded
    from support import Project

    def observe(look):
        with tempfile.TemporaryDirectory() as temp, closing(Preloaded()) as server:
            project = Project(Path(temp).resolve(), sys.prefix)
            project.servers = iter(lambda: server, None)
            return look(project)

    def answers(scenario):
        return observe(lambda project: {name: answer(got) for name, got in scenario(project)})

    with ThreadPoolExecutor(2) as pool:
        released = {
            "commands": observe(commands),
            "exit_codes": documented_exit_codes(Path(greenproof.__file__).parents[2]),
            "python": python_names(),
            "answers": dict(zip(SCENARIOS, pool.map(answers, SCENARIOS.values()), strict=True)),
        }
    RELEASED.write_text(f"{json.dumps(released, indent=1)}\n")


if __name__ == "__main__":
    _record()
