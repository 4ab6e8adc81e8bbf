"""Cheap calls that between them make each command print each of its JSON keys."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

from support import finish, wait_until

SAMPLES = Path(__file__).parent.parent / "samples"
COPY = ("--isolation", "copy", "--jobs", 1)
BRIEF = ("--runs", 2, "--no-adversarial", *COPY)
LOOP = ("--only", "determinism", "--runs", 1, "--no-adversarial", *COPY)
CONTROL = ("--k", 2, "--runner-b", "copy", "--jobs", 1)
SCENARIOS = {}


def scenario(calls):
    """For a function that yields a name and the words of a call, and may then change files."""

    def results(project):
        for name, *words in calls(project):
            yield name, project.greenproof(*words, "--json")

    SCENARIOS[calls.__name__] = results
    return calls


@scenario
def probing(project):
    project.commit({"a": ""})
    yield "green", "probe-check", *BRIEF, "--check", "true"
    yield "flaky", "probe-check", *BRIEF, "--runs", 6, "--check", project.fails_every(2)
    yield "cannot run", "probe-check", *BRIEF, "--setup", "echo no; false", "--check", "true"
    yield "plan", "probe-check", "--plan", "--max-flake-rate", "1%", "--check", "true"
    yield "usage error", "probe-check", "--runs", "many"
    yield "rerun green", "rerun", *COPY, "--check", "true"
    yield "rerun red", "rerun", *COPY, "--check", "false"
    yield "evidence show", "evidence", "show"
    yield "evidence clear", "evidence", "clear"
    yield "init", "init", "--check", "true"
    yield "init --claude", "init", "--agent", "claude"


@scenario
def adequacy(project):
    test = "import shop\ndef test_price():\n    shop.price(1)\n"
    project.commit({"shop.py": "def price(n):\n    return n\n", "test_shop.py": test})
    project.write({"shop.py": "def price(n):\n    return n * 2\ndef tax(n):\n    return n\n"})
    yield "doctor", "doctor", "--only", "adequacy", *BRIEF, "--check", "pytest -q"
    yield "gate", "gate", "--runs", 1, *COPY, "--check", "pytest -q"


@scenario
def gating(project):
    gate = ("gate", "--runs", 2, *COPY, *CONTROL, "--waive", "adequacy", "--check", "sh check.sh")
    project.commit({"check.sh": "true", "notes.txt": ""})
    project.write({"notes.txt": "new"})
    yield "green", *gate
    yield "violation", *gate, "--blocked-path", "notes.txt"
    yield "no such base", *gate, "--base", "nowhere"
    project.write({"check.sh": "false"})
    yield "red", *gate
    yield "revert-control", "revert-control", *CONTROL, "--check", "sh check.sh"


@scenario
def freezing(project):
    project.commit({"a": ""})
    shutil.copytree(SAMPLES / "state/records", project.root / ".greenproof/records")
    (record,) = (SAMPLES / "state/records").glob("*.json")
    bundle, path = json.loads(record.read_text())["bundle"], project.outside / "bundle.json"
    yield "list", "freeze", "list"
    yield "lift", "freeze", "lift", record.stem
    yield "audit", "freeze", "audit"
    path.write_text("{}")
    yield "classify too little", "classify", path
    runs = [
        {"runner_id": runner, "tree": tree, "passed": passed}
        for runner in bundle["runners"]
        for tree in ("patch", "revert")
        for passed in (True, False)
    ]
    path.write_text(json.dumps(bundle | {"k": 2, "runs": runs}))
    yield "classify", "classify", path
    records = (project.root / ".greenproof/records").glob("*.json")
    (harness,) = (r for r in records if json.loads(r.read_text())["decision"] != "INCOMPLETE")
    yield "harness", "freeze", "harness", harness.stem


@scenario
def looping(project):
    project.commit({"a": ""})
    run = ("run", *LOOP, "--check", "test -e done")
    yield "out of iterations", *run, "--exec", "echo 1 >>a", "--max-iterations", 1
    yield "explain-halt", "explain-halt"
    yield "no progress", *run, "--exec", "true", "--no-progress-k", 1
    yield "violation", *run, "--exec", "echo 2 >>a", "--blocked-path", "a"
    yield "converged", *run, "--exec", "touch done", "--run-id", "last"
    yield "report", "report", "last"
    yield "replay", "replay", "last"


@scenario
def judging(project):
    head, path = project.commit({"a": ""}), project.outside / "verdict.json"
    yield "pass", "verdict", "judge", "--judge", "true", "--worker-session", "one", *COPY[:2]
    yield "fail", "verdict", "judge", "--judge", "false", *COPY[:2]
    now = datetime.now(UTC).isoformat()
    verdicts = {"accept": (head, "pass"), "bounce": (head, "fail"), "stale": ("0" * 40, "fail")}
    for name, (commit, status) in verdicts.items():
        path.write_text(json.dumps({"commit_sha": commit, "status": status, "evaluated_at": now}))
        yield name, "verdict", "decide", path


def hooking(project):
    project.commit({"check.sh": "true"})
    project.write({"check.sh": "false"})
    flags = ("--runs", "1", "--isolation", "copy", "--check", "sh check.sh")
    for name, event in (("red", "{}"), ("no event", "nonsense")):
        piped = ["sh", "-c", 'echo "$0" | "$@"', event, *project.program]
        yield name, project.execute([*piped, "hook", "claude-stop", *flags])


def interrupting(project):
    begun = project.outside / "begun"
    flags = ("--json", *COPY, "--check", f"touch {begun}; sleep 1000")
    with project.started([*project.program, "probe-check", *flags]) as process:
        wait_until(lambda: begun.exists() or process.poll() is not None)
        process.terminate()
        yield "terminated", finish(process)


SCENARIOS |= {"hooking": hooking, "interrupting": interrupting}
