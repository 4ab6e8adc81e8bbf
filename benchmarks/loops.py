"""The sections on revert controls, loops, verdicts, the hook and the page."""

import json
import shutil
import statistics
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

from measure import GREENPROOF, seconds
from projects import PYTEST, environment, many_files, passing_tests, repository

BRIEF = ("--only", "determinism", "--no-adversarial", "--runs", 1)
EXAMPLE = Path(__file__).parent.parent / "examples/loop"


def call(folder, env, *args, stdin=None):
    """The seconds that a command took, and its JSON."""
    argv, start = [GREENPROOF, *map(str, args), "--json"], time.monotonic()
    done = subprocess.run(argv, cwd=folder, env=env, input=stdin, capture_output=True, text=True)
    return time.monotonic() - start, json.loads(done.stdout)


def revert(scratch):
    """A 30% flake that a patch brings into a suite of about one second, five times over."""
    env = environment(PYTEST)
    tests = "import shop, time\ndef test_shop(): assert shop.ok()\n"
    tests += "".join(f"def test_w{n}(): time.sleep(0.03)\n" for n in range(20))
    folder = repository(scratch, {"test_shop.py": tests, "shop.py": "def ok(): return True"})
    yield "one run", f"{min(seconds('pytest -q', folder, env) for _ in range(3)):.2f} s"
    (folder / "shop.py").write_text("import random\ndef ok(): return random.random() > 0.3")
    for _ in range(5):
        took, record = call(folder, env, "revert-control", "--check", "pytest -q")
        yield record["decision"], f"{took:.0f} s, k = {record['k']}"


def iteration(scratch):
    """One more iteration in 5,000 files. The agent edits a file and a test."""
    env = environment(PYTEST)
    folder = repository(scratch, many_files() | {"tests/test_a.py": ""})
    agent = "echo more >>d0/f0.txt; echo pass >>tests/test_a.py"
    for isolation in ("sandbox", "copy"):
        flags = ("run", "--exec", agent, "--check", "false", "--isolation", isolation, *BRIEF)
        few, many = (call(folder, env, *flags, "--max-iterations", n) for n in (2, 42))
        assert many[1]["iteration"] == 42, many
        yield isolation, f"{(many[0] - few[0]) / 40:.2f} s an iteration"


def claims(scratch):
    """What must never happen, tried many times."""
    env = environment(PYTEST)
    folder, endings = repository(scratch / "idle", {"a": ""}), Counter()
    # A doctor of one run lets the flaky check through, so the loop itself is on trial too.
    for name, doctor in (("the doctor", ()), ("a doctor of one run", BRIEF)):
        endings.clear()
        for number in range(100):
            check = f"test $((GREENPROOF_SEED % 5)) = 0 # {name} {number}"
            flags = ("--exec", "true", "--check", check, "--no-adversarial", *doctor)
            endings[call(folder, env, "run", *flags)[1]["halt_reason"]] += 1
        yield f"idle agent, 80% red, {name}", dict(endings)

    folder = repository(shutil.copytree(EXAMPLE, scratch / "example"), {})
    call(folder, env, "run", "--exec", "python agent.py", "--check", "pytest -q", *BRIEF)
    (folder / "prices.py").unlink()
    yield "replays verified", sum(call(folder, env, "replay")[1]["verified"] for _ in range(20))
    yield "200 rounds of commits racing the judge", dict(_race(scratch / "race", env))


def _race(folder, env):
    """A verdict that acts must be about a commit that was HEAD after its judge had finished."""
    repository(folder, {"n": "0"})
    marks, stop, heads = folder.with_name("judged"), threading.Event(), {}

    def commit_away():
        for number in range(1, 10**6):
            (folder / "n").write_text(str(number))
            old = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True)
            seconds("git -c user.name=w -c user.email=w@example.invalid commit -qam w", folder)
            heads[old.strip()] = time.time()
            if stop.wait(statistics.NormalDist(0.35, 0.2).samples(1)[0]):
                return

    worker = threading.Thread(target=commit_away)
    worker.start()
    results = []
    judge = f"sleep 0.05; touch {marks}; test $(($(cat n) % 2)) = 0"
    for _ in range(200):
        stale = json.dumps({"status": "fail"})
        answer = call(folder, env, "verdict", "decide", "-", "--judge", judge, stdin=stale)[1]
        results.append((answer, marks.stat().st_mtime))
    stop.set()
    worker.join()
    counts = Counter()
    for answer, judged in results:
        acted = next((key for key in ("bounce", "accept") if answer.get(key)), None)
        counts[acted or answer["halt_reason"]] += 1
        counts["judged again"] += answer.get("rejudged", 0) > 1
        counts["STALE"] += (
            bool(acted) and heads.get(answer["verdict"]["commit_sha"], judged) < judged
        )
    return counts


def outputs(scratch):
    """The hook on a tree that it has judged, the median of nine; and a page of 20,000 tests."""
    env, config = environment(PYTEST), {"greenproof.yml": "check: {command: pytest -q}"}
    for name, more in (("20 tests", {}), ("20 tests in 5,000 files", many_files())):
        folder = repository(scratch / name, passing_tests(20) | config | more)
        times = [
            seconds(f"echo {{}} | '{GREENPROOF}' hook claude-stop 2>&1", folder, env)
            for _ in range(10)
        ]
        yield f"hook, {name}", f"{statistics.median(times[1:]):.2f} s, after {times[0]:.0f} s"

    cases = "".join(
        f'<testcase classname="tests.test_{n // 50}" name="t{n}"/>' for n in range(20_000)
    )
    folder = repository(scratch / "page", {"all.xml": f"<testsuite>{cases}</testsuite>"})
    flags = (
        "probe-check",
        "--no-adversarial",
        "--runs",
        10,
        "--junit",
        "r.xml",
        "--check",
        "cp all.xml r.xml",
    )
    page = scratch / "page.html"
    _, without, with_it = (
        call(folder, env, *flags, *more)[0] for more in ((), (), ("--html", page))
    )
    yield (
        "writing a page of 20,000 tests",
        f"{with_it - without:.2f} s, {page.stat().st_size >> 10} KiB",
    )
    browser = (
        "chromium --headless --no-sandbox --disable-gpu --host-resolver-rules='MAP * ~NOTFOUND'"
    )
    shots = (f"{browser} --screenshot={scratch}/s.png {url} 2>&1" for url in ("about:blank", page))
    blank, shown = (min(seconds(shot) for _ in range(3)) for shot in shots)
    yield "showing it in Chromium", f"{shown:.2f} s, against {blank:.2f} s for a blank page"
