"""The manual's links lead somewhere, and its commands work."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer
from environments import ROOT

from greenproof.cli.app import build_app
from greenproof.toolchains.features import features, runners_of
from greenproof.toolchains.known import TOOLCHAINS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
README = (ROOT / "README.md").read_text()


def blocks(language, text=MANUAL):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def test_the_reference_is_up_to_date():
    subprocess.run([sys.executable, ROOT / "scripts/reference", "--check"], check=True)


def column_of(toolchain):
    """Its runners, and a cell for each feature. Where they differ, the cell names each."""
    runners = runners_of(toolchain)
    cells = {"Runners": ", ".join(runner.title for runner in runners) or "any"}
    for alike in zip(*(features(toolchain, runner) for runner in runners or [None]), strict=True):
        words = [one.extent or (f"`{one.needs}`" if one.needs else "no") for one in alike]
        each = (f"{runner.title}: {said}" for runner, said in zip(runners, words, strict=True))
        cells[alike[0].name] = "; ".join(each) if len(set(words)) > 1 else words[0]
    return cells


def test_the_readmes_table_of_languages_is_what_the_toolchains_give():
    columns = [column_of(toolchain) for toolchain in TOOLCHAINS]
    links = {name: link for link, name in re.findall(r"^\| (\[(.*?)\]\(.*?\))", README, re.M)}
    rows = [["", *(type(toolchain).__name__ for toolchain in TOOLCHAINS)]]
    rows += ([links.get(name, name), *(cells[name] for cells in columns)] for name in columns[0])
    head, *body = (f"| {' | '.join(row)} |".replace("|  |", "| |") for row in rows)
    table = "\n".join([head, "|---" * len(rows[0]) + "|", *body])
    if f"\n\n{table}\n\n" not in README:
        pytest.fail(f"Put this table in README.md:\n\n{table}\n", pytrace=False)


def test_every_command_is_named():
    names = typer.main.get_command(build_app()).commands
    assert [name for name in names if not re.search(rf"(`|greenproof ){name}\b", MANUAL)] == []


def test_every_halt_reason_and_dimension_is_explained(project):
    schema = project.greenproof("schema", "verdict").json
    reasons = next(
        d["enum"] for d in schema["$defs"].values() if "check_flaky" in d.get("enum", ())
    )
    # The refusal lists every gate and dimension that can be waived.
    refusal = project.greenproof("doctor", "--json", "--waive", "?", "--", "true").errors
    dimensions = re.findall(r"\w+", refusal.partition("Choose from ")[2].partition(".")[0])
    assert {"test_order", "exposure"} <= set(dimensions), refusal
    assert [name for name in (*reasons, *dimensions) if f"`{name}`" not in MANUAL] == []


@pytest.mark.parametrize(
    "config", [text for text in blocks("yaml") if text.startswith(("version:", "policy:"))]
)
def test_the_manuals_configs_load(project, config):
    project.write({"greenproof.yml": config})
    result = project.greenproof("probe-check", "--plan", "--", "true")
    assert result.exit_code == 0, result


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        assert (page.parent / file).exists()
        if not anchor:
            continue
        headings = re.findall(r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.M)
        anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert anchor in anchors


# In shell blocks, and whole commands in the text.
COMMANDS = re.findall(r"^greenproof (.*)", "".join(blocks("sh")).replace("\\\n", ""), re.M)
COMMANDS += re.findall(r"`greenproof (\w[\w-]* [^`]*)`", MANUAL)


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
    "code", [code for code in blocks("python") if "from greenproof" in code and "assert" in code]
)
def test_the_manuals_python_runs(code):
    exec(code, {})


@pytest.mark.slow
def test_the_demo_prints_the_readmes_first_screen(project):
    # A copy with no set-up, so that the test installs nothing.
    shutil.copytree(ROOT / "examples", project.root / "examples")
    project.write(
        {"scripts/demo": (ROOT / "scripts/demo").read_text(), "scripts/setup": "#!/bin/sh\n"}
    )
    project.env["PATH"] += f":{sys.prefix}/bin"
    result = project.execute([project.root / "scripts/demo", "gate"])
    assert result.exit_code == 0, result
    assert blocks("text", README)[0].removesuffix("...\n") in result.stdout, result


@pytest.mark.slow
def test_the_readme_sets_up_the_gate_and_a_hook(project):
    shutil.copytree(ROOT / "examples/invoice", project.root, dirs_exist_ok=True)
    project.commit({".gitignore": "__pycache__\n"})
    project.env["PATH"] += f":{sys.prefix}/bin"
    _, set_up, approve = blocks("sh", README)

    def typed(script):
        """With one repeat, since the default would take ten times as long."""
        script = re.sub(r"greenproof (gate|hook \S+)", r"\g<0> --runs 1", script)
        result = project.at_a_terminal(["/bin/sh", "-ec", script], "y")
        assert result.exit_code == 0, result
        return result

    assert "Pass:" in typed(set_up).stdout
    typed("sed -i.old 's/ \\* / + /; s/900/452/' *.py && rm *.old")
    (entry,) = json.loads((project.root / ".claude/settings.json").read_text())["hooks"]["Stop"]
    event = json.dumps({"session_id": "one", "hook_event_name": "Stop", "cwd": str(project.root)})
    answer = typed(f"echo {shlex.quote(event)} | {entry['hooks'][0]['command']}").json
    assert answer["decision"] == "block"
    assert re.findall(r"^(Approved|Pass):", typed(approve).stdout, re.M) == ["Approved", "Pass"]
