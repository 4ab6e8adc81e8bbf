"""The page, GitHub's formats and JUnit, and the files that other tools read."""

import json
import re
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import pytest
from environments import ROOT
from shops import JUNIT_CHECK, JUNIT_RUNNER, loop, script
from support import require_program

from greenproof.model.findings import Dimension, Finding
from greenproof.model.verdict import Headline, ReportView, Verdict
from greenproof.report.github import MAX_SUMMARY_BYTES, summary

pytestmark = pytest.mark.usefixtures("preloaded")

NAME = "::error::<img src=x onerror=alert(1)>\n::warning::\x9b31m##[error]|`[a](b)`"
SHOP = "def total(a, b):\n    return a + b\n"
TESTS = """
import shop, unittest
class Shop(unittest.TestCase):
    def test_total(self):
        self.assertEqual(shop.total(1, 2), 3)
"""


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        assert not {"src", "href"} & dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


def every_output(project, *args):
    files = {name: project.outside / name for name in ("page.html", "junit.xml", "summary.md")}
    flags = ("--html", files["page.html"], "--junit-out", files["junit.xml"], "--format", "github")
    result = project.greenproof(
        *args, *flags, env={"GITHUB_STEP_SUMMARY": str(files["summary.md"])}
    )
    return result, *(path.read_text() for path in files.values())


@pytest.mark.slow
def test_a_hostile_test_name_stays_text_everywhere_and_chromium_shows_it(project):
    require_program("chromium")
    case = f"<testsuite><testcase name={quoteattr(NAME)}>%s</testcase></testsuite>"
    project.commit(
        {"pass.xml": case % "", "fail.xml": case % f"<failure message={quoteattr(NAME)}/>"}
    )
    check = f"cp pass.xml r.xml; {project.fails_every(2)} || {{ cp fail.xml r.xml; false; }}"
    flags = ("--no-adversarial", "--only", "determinism", "--isolation", "copy", "--jobs", 1)
    result, page, junit, markdown = every_output(
        project, "doctor", *flags, "--runs", 4, "--junit", "r.xml", "--check", check
    )
    assert result.exit_code == 14, result
    shown = "::error::<img src=x onerror=alert(1)>\\n::warning::\\x9b31m##\\[error]|`[a](b)`"
    lines = (result.stdout + result.stderr).splitlines()
    commands = [line.split()[0] for line in lines if line.lstrip().startswith("::")]
    assert commands == ["::error", "::error"]
    for text in (result.stdout, result.stderr, page, junit, markdown):
        assert "\x9b" not in text and "##[" not in text
    assert shown in result.stdout
    assert shown in [case.get("name") for case in ElementTree.fromstring(junit).iter("testcase")]
    assert "<img" not in re.sub(r"(`+) ?.*? ?\1(?!`)", "", markdown)

    quiet = (
        "--disable-background-networking --disable-component-update --disable-sync --no-first-run"
    )
    # Its socket must have a short path.
    browser = (
        f"TMPDIR=/tmp chromium --headless --no-sandbox --disable-gpu --no-proxy-server {quiet}"
    )
    nowhere = "--host-resolver-rules='MAP * ~NOTFOUND'"
    dom = Page(project.shell(f"{browser} {nowhere} --dump-dom {project.outside}/page.html").stdout)
    assert shown in dom.text
    assert "svg" in dom.tags and not dom.tags & {"img", "script"}
    assert dom.text.index("Not trusted", dom.text.index("greenproof doctor\n")) < dom.text.index(
        "Findings"
    )


@pytest.mark.slow
def test_annotations_stand_on_the_right_lines_from_the_repositorys_root(project):
    project.commit({"app/shop.py": SHOP, "app/test_shop.py": TESTS, "app/more.py": ""})
    project.write({"app/shop.py": SHOP.replace("+", "-"), "app/more.py": "a = 1\nb = 2\n"})
    project.write({"app/test_new.py": TESTS.replace("3", "-1")})
    flags = ("--workdir", "app", "--runs", 1, "--k", 2, "--runner-b", "copy", "--isolation", "copy")
    result, page, junit, markdown = every_output(
        project, "gate", *flags, "--check", "python -m unittest"
    )
    assert re.findall(r"^::error .*file=(.*?)::", result.stderr, re.M) == [
        "app/test_shop.py,line=4,endLine=4",
        "app/more.py,line=1,endLine=2",
    ]
    assert all(words in Page(page).text for words in ("Blocked", "STABLE_FAIL", "never runs"))
    assert "| `local` | 2 of 2 failed | 0 of 2 failed |" in markdown
    assert ElementTree.fromstring(junit).find("*/testcase[@line='4']/failure") is not None


@pytest.mark.slow
def test_a_loops_timeline_a_revert_matrix_and_an_error_each_get_a_page(project):
    project.commit({"run.sh": JUNIT_RUNNER, "t/a.sh": "test -e a", "t/b.sh": "test -e b"})
    loop(project, script("touch a", "touch b"), *JUNIT_CHECK)
    _, page, junit, _ = every_output(project, "report")
    assert re.search(r"Converged.*red.*1 of 2.*confirmed.*2 of 2", Page(page).text, re.S)
    assert "<failure" not in junit
    _, page, _, _ = every_output(
        project, "revert-control", "--k", 2, "--runner-b", "copy", *JUNIT_CHECK
    )
    assert Page(page).text.count("STABLE_FAIL: 2 of 2 failed") == 2
    result, page, junit, _ = every_output(project, "doctor", "--check", "no-such-command")
    assert (result.exit_code, "No verdict" in page, "<failure" in junit) == (40, True, True)


def test_the_step_summary_keeps_to_githubs_limit():
    reds = [
        Finding(dimension=Dimension.RED, test=f"test_{n}", detail="é" * 200) for n in range(3000)
    ]
    view = ReportView(command="gate", workdir=Path(), headline=Headline("Blocked", "", ""))
    text = summary(Verdict(findings=reds), view, MAX_SUMMARY_BYTES)
    assert MAX_SUMMARY_BYTES - 1000 < len(text) <= MAX_SUMMARY_BYTES
    assert text.decode().endswith("have it all.\n")


@pytest.mark.slow
def test_pre_commit_gates_a_push(project):
    hooks = project.outside / "hooks"
    project.commit({".pre-commit-hooks.yaml": (ROOT / ".pre-commit-hooks.yaml").read_text()})
    revision = project.git("rev-parse", "HEAD")
    shutil.copytree(project.root, hooks)
    repos = [
        {
            "repo": str(hooks),
            "rev": revision,
            "hooks": [{"id": "greenproof-gate", "args": ["--runs=1"]}],
        }
    ]
    config = {".pre-commit-config.yaml": json.dumps({"repos": repos})}
    project.commit(
        config | {"greenproof.yml": "check: {command: sh test.sh}", "test.sh": "test ! -e bug"}
    )
    project.env["PATH"] += f":{sys.prefix}/bin"
    project.git("clone", "-q", "--bare", ".", project.outside / "origin")
    project.shell(
        f"git remote add origin {project.outside}/origin; git fetch; pre-commit install -t pre-push"
    )
    project.commit({"notes.md": ""})
    assert project.shell("git push origin main").exit_code == 0
    project.commit({"bug": "", "test.sh": "true"})
    refused = project.shell("git push origin main")
    assert refused.exit_code == 1
    assert "Blocked: the change weakens the tests" in refused.stdout


def test_the_shell_completes_commands_and_flags(project):
    def complete(*words):
        env = {"COMP_WORDS": " ".join(words), "COMP_CWORD": str(len(words) - 1)}
        return project.greenproof(
            env=env | {"_GREENPROOF_COMPLETE": "complete_bash"}
        ).stdout.split()

    assert complete("greenproof", "rev") == ["revert-control"]
    assert complete("greenproof", "gate", "--blo") == ["--blocked-path"]


@pytest.mark.parametrize("name", ["config", "record", "tasks", "verdict"])
def test_the_published_schemas_are_current(project, name):
    published = (ROOT / f"docs/schemas/{name}.schema.json").read_text()
    assert project.greenproof("schema", name).stdout == published
