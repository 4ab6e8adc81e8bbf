"""`why`, `bisect` and `history`, and the simulation behind the bisection's confidence."""

import os
import random
import subprocess
import time

from loops import call
from measure import GREENPROOF
from projects import PYTEST, environment, repository

from greenproof.flakes.bisect import Bisection

WORK = "import time\n" + "".join(f"def test_w{n}(): time.sleep(0.03)\n" for n in range(20))
COIN = "import random\ndef test_coin(): assert random.random() >= RATE\n"
REPORTS, TESTS = 1000, 5000


def flaky(scratch):
    """One test of a suite of about one second."""
    env, check = environment(PYTEST), ("--check", "pytest -q")
    files = {"test_work.py": WORK, "test_coin.py": COIN.replace("RATE", "0.1")}
    took, said = call(repository(scratch / "why", files), env, "why", "test_coin", *check)
    yield "why, a 10% flake", f"{took:.0f} s, named {said['broken_dimension']}"

    for number in range(65):
        coin = COIN.replace("RATE", "0.2" if number >= 41 else "0")
        folder = repository(scratch / "bisect", files | {"test_coin.py": coin, "n": str(number)})
    took, said = call(folder, env, "bisect", "test_coin", "--good", "HEAD~64", *check)
    first = subprocess.check_output(["git", "rev-parse", "HEAD~23"], cwd=folder, text=True).strip()
    right = "right" if said["commit"] == first else "wrong"
    yield "bisect, a 20% flake among 64", f"{took:.0f} s, {said['runs']} runs, {right}"

    chance = random.Random(0)
    firsts = [chance.randint(1, 64) for _ in range(1000)]
    right = sum([*simulated(first, chance)] == [first] for first in firsts)
    yield "the same, simulated 1,000 times", f"{right} right"


def simulated(first, chance):
    bisection = Bisection(64)
    while bisection.failures[64] < 3:
        bisection.add(64, passed=chance.random() >= 0.2)
    while not bisection.is_done:
        commit = bisection.next_commit()
        for _ in range(bisection.runs_a_visit()):
            bisection.add(commit, passed=(passed := commit < first or chance.random() >= 0.2))
            if not passed:
                break
    return bisection.best()[0]


def history(scratch):
    """Ten tests fail in each report."""
    folder, chance = repository(scratch / "project", {"README": ""}), random.Random(0)
    (reports := scratch / "reports").mkdir()
    for number in range(REPORTS):
        failed = set(chance.sample(range(TESTS), 10))
        cases = (
            f'<testcase classname="tests.test_{n // 50}" name="test_{n}" time="0.012">'
            f"{'<failure/>' * (n in failed)}</testcase>"
            for n in range(TESTS)
        )
        text = f'<testsuite name="{number}">{"".join(cases)}</testsuite>'
        (reports / f"{number}.xml").write_text(text)
    for words in (("add", reports), ("show",)):
        start = time.monotonic()
        child = subprocess.Popen(
            [GREENPROOF, "history", *words], cwd=folder, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        figures = f"{time.monotonic() - start:.0f} s, {usage.ru_maxrss / 1000:.0f} MB"
        yield f"{words[0]}, {REPORTS:,} reports of {TESTS:,} tests", figures
