"""`init --ci github`."""

import json
from pathlib import Path

import pytest
import yaml
from environments import ROOT
from support import PASSING_TEST, require_program

from greenproof.github import workflow
from greenproof.model.errors import UsageError

pytestmark = pytest.mark.usefixtures("in_process")
PACKAGE = {"pyproject.toml": "[project]\nname = 'shop'\n", "test_a.py": PASSING_TEST}


def written(folder, check):
    path, _ = workflow.plan_workflow(folder)(check)
    return yaml.safe_load(Path(path).read_text())


def assert_actionlint_accepts(project):
    require_program("actionlint")
    result = project.shell("actionlint")
    assert (result.exit_code, result.stdout) == (0, "")


def test_init_writes_the_example_and_never_replaces_it(project, preloaded):
    project.commit(PACKAGE)
    result = project.greenproof("init", "--ci", "github")
    assert result.exit_code == 0 and "Replace YOUR_ORG" in " ".join(result.stdout.split())
    path = project.root / ".github/workflows/greenproof.yml"
    assert path.read_text() == (ROOT / "examples/github/gate.yml").read_text()
    # As a local action, its inputs are checked too.
    path.write_text(own := path.read_text().replace("YOUR_ORG/greenproof@main", "./"))
    project.write({"action.yml": (ROOT / "action.yml").read_text()})
    for flags in ((), ("--force",)):
        again = project.greenproof("init", "--json", "--ci", "github", *flags)
        assert (again.exit_code, again.json["workflow"], path.read_text()) == (0, str(path), own)
    assert_actionlint_accepts(project)


@pytest.mark.parametrize(
    ("files", "check", "last"),
    [
        ("uv.lock", "uv run pytest", "pipx install uv && uv sync"),
        (
            "requirements.txt",
            ".venv/bin/pytest",
            ".venv/bin/pip install -r requirements.txt pytest",
        ),
        ("test_a.py .python-version", "make test", "pip install pytest"),
        ("package.json package-lock.json .nvmrc", "npm test", "npm ci"),
        ("package.json pnpm-lock.yaml", "pnpm test", "pnpm install"),
        ("go.mod", "go test ./...", "go mod download"),
        ("Cargo.toml", "cargo test", "cargo fetch"),
        ("pom.xml", "mvn -q test", "mvn -q test || true"),
        ("Makefile", "make test", None),
    ],
)
def test_the_set_up_of_a_project_in_a_subfolder(project, files, check, last):
    folder = "my app: 'é' #@job@"
    project.commit({f"{folder}/{name}": "" for name in files.split()})
    *set_up, gate = written(project.root / folder, check)["jobs"]["judge"]["steps"]
    assert (set_up[-1].get("run"), gate["with"]["workdir"]) == (last, folder)
    assert all(step["working-directory"] == folder for step in set_up if "run" in step)
    assert_actionlint_accepts(project)


def test_pushes_to_the_trunk_are_gated_whatever_is_checked_out(project):
    project.commit()
    project.git("branch", "-m", "work")
    project.git("remote", "add", "origin", "https://example.invalid/shop")
    project.git("update-ref", "refs/remotes/origin/c++/stable", "HEAD")
    project.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/c++/stable")
    # To YAML 1.1, `on` is true.
    assert written(project.root, "")[True]["push"] == {"branches": [r"c\+\+/stable"]}
    assert_actionlint_accepts(project)


def test_an_installation_from_github_names_its_own_commit(project, monkeypatch):
    source = {"url": "https://me:pw@github.com/acme/gp.git", "vcs_info": {"commit_id": "abc"}}
    info = "greenproof-1.dist-info"
    project.commit({f"{info}/direct_url.json": json.dumps(source), f"{info}/METADATA": "Name: x"})
    monkeypatch.syspath_prepend(project.root)
    assert written(project.root, "")["jobs"]["rerun"]["steps"][0]["uses"] == "acme/gp@abc"


def test_it_needs_a_repository(project):
    with pytest.raises(UsageError, match="no git repository"):
        workflow.plan_workflow(project.root)
