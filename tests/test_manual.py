import re
import shlex
import sys

import pytest
import typer
from environments import ROOT

from greenproof.cli.app import build_app
from greenproof.model.errors import Reason
from greenproof.model.findings import Dimension
from greenproof.repo.yaml_files import load_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text()


def test_the_reference_has_every_flag_and_no_other():
    commands = typer.main.get_command(build_app()).commands.values()
    commands = [each for c in commands for each in getattr(c, "commands", {"": c}).values()]
    commands.append(typer.main.get_command(build_app()))
    flags = {name for c in commands for p in c.params for name in p.opts if name.startswith("--")}
    assert set(re.findall(r"(?<![#\w-])--[a-z][a-z-]*", REFERENCE)) == flags - {"--version"}


def test_every_halt_reason_and_dimension_is_explained():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in (*Reason, *Dimension) if f"`{name}`" not in manual] == []


def test_the_references_config_loads(tmp_path):
    (tmp_path / "config").write_text(re.search(r"```yaml\n(.*?)```", REFERENCE, re.S)[1])
    assert load_config(tmp_path / "config").check.deterministic_probe.max_flake_rate == 0.001


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        assert (page.parent / file).exists()
        if not anchor:
            continue
        headings = re.findall(r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.M)
        anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert anchor in anchors


MANUAL = "\n".join(page.read_text() for page in PAGES)


# In shell blocks, and in tables where they have a check.
BLOCKS = "".join(re.findall(r"```sh\n(.*?)```", MANUAL, re.S)).replace("\\\n", "")
COMMANDS = re.findall(r"^greenproof (.*)", BLOCKS, re.M) + re.findall(
    r"`greenproof ([^`]* -- [^`]*)`", MANUAL
)


@pytest.mark.parametrize("command", sorted(set(COMMANDS)))
def test_the_manuals_commands_are_accepted(command):
    words = [word for word in shlex.split(command, comments=True) if not word.startswith(">")]
    found = typer.main.get_command(build_app(words[0]))
    while hasattr(found, "commands"):
        found = found.commands[words.pop(0)]
    given = bool(words)
    assert any(found.make_context("greenproof", words).params.values()) is given


# test_api.py runs the examples that need a project.
@pytest.mark.parametrize(
    "code", re.findall(r"```python\n([^`]*from greenproof[^`]*assert[^`]*)```", MANUAL, re.S)
)
def test_the_manuals_python_runs(code):
    exec(code, {})


@pytest.mark.slow
def test_the_tutorial_goes_as_it_says(project):
    project.env["PATH"] += f":{sys.prefix}/bin"
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    script = re.sub(r"(.*?) +# exits (\d+)", r"\1 && exit 99 || test $? = \2", "".join(blocks))
    result = project.at_a_terminal(["/bin/sh", "-ec", script])
    assert result.exit_code == 0, result
    labels = re.findall(
        r"^(Steady|Blocked|Needs approval|Pass|Approved|Known faults):", result.stdout, re.M
    )
    assert ", ".join(labels) == (
        "Steady, Blocked, Pass, Needs approval, Approved, Pass, Blocked, Known faults, Pass"
    )
