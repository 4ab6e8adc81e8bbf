import re

import pytest
import typer
from environments import ROOT

from greenproof.cli.app import build_app
from greenproof.rules.findings import Dimension
from greenproof.rules.halts import Reason
from greenproof.settings.config import load_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text()


def test_the_reference_has_every_flag_and_no_other():
    commands = typer.main.get_command(build_app()).commands.values()
    commands = [each for c in commands for each in getattr(c, "commands", {"": c}).values()]
    flags = {name for c in commands for p in c.params for name in p.opts if name.startswith("--")}
    assert set(re.findall(r"(?<![#\w-])--[a-z][a-z-]*", REFERENCE)) == flags


def test_every_halt_reason_and_dimension_is_explained():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in (*Reason, *Dimension) if f"`{name}`" not in manual] == []


def test_the_references_config_loads(tmp_path):
    (tmp_path / "config").write_text(re.search(r"```yaml\n(.*?)```", REFERENCE, re.S)[1])
    assert load_config(tmp_path / "config").check.deterministic_probe.max_flake_rate == 0.001


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.M)
        anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert not anchor or anchor in anchors


MANUAL = "\n".join(page.read_text() for page in PAGES)


@pytest.mark.parametrize(
    "command", re.findall(r"greenproof (doctor|probe-check) ([^`\n#]*-- [^`\n#]+)", MANUAL)
)
def test_the_manuals_commands_are_accepted(project, command):
    program = " ".join(project.program)
    result = project.shell(f"{program} {command[0]} --plan --json {command[1]}")
    assert result.json["planned_runs"] >= 10, result


@pytest.mark.parametrize(
    "code", re.findall(r"```python\n([^`]*from greenproof[^`]*)```", MANUAL, re.S)
)
def test_the_manuals_python_runs(code):
    assert "assert" in code
    exec(code, {})
