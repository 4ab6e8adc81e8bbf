from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from greenproof.agents.loop.progress import Monitor
from greenproof.judge.disagreements import red
from greenproof.model.feedback import MAX_CHARACTERS, feedback
from greenproof.model.observation import Outcome
from greenproof.toolchains.known import guess_checks

PASSED, FAILED = Outcome.PASSED, Outcome.FAILED


@given(st.integers(1, 500), st.integers(0, 500))
def test_stability_is_the_one_sided_wilson_bound(usual, odd):
    monitor, odd = Monitor(), min(usual, odd)
    monitor.add("tree", {"t": PASSED}, usual + 1)
    monitor.add("tree", {"t": FAILED}, odd)
    expected = binomtest(usual, usual + odd, alternative="greater").proportion_ci(method="wilson")
    assert monitor.stability == pytest.approx(expected.low)


@given(st.lists(st.tuples(st.sampled_from([PASSED, FAILED]), st.integers(1, 5))))
def test_a_test_that_changes_only_with_the_tree_never_halts_a_loop(trees):
    monitor = Monitor()
    for tree, (outcome, runs) in enumerate(trees):
        monitor.add(str(tree), {"t": outcome}, runs)
    assert monitor.unsteady(0.99) == []


def test_a_pass_on_a_retry_is_a_disagreement():
    monitor = Monitor()
    monitor.add("tree", {"t": Outcome.RETRIED})
    assert monitor.unsteady(0.99) == ["t"]


@pytest.mark.slow
@given(st.integers(0, 600), st.text(max_size=20), st.integers(1, 30))
def test_feedback_keeps_to_its_limit_and_every_part_is_heard(count, words, length):
    reds = [red(f"test_{n}{words}", f"{words}\n" * length, (False,)) for n in range(count)]
    uncovered = {f"file{n}": {1} for n in range(count)}
    adequacy = SimpleNamespace(uncovered_by_path=uncovered, survivors=[])
    regressed = [finding.test for finding in reds]
    text = feedback(words, reds, regressed=regressed, adequacy=adequacy)
    assert len(text) <= MAX_CHARACTERS
    assert not count or all(part in text for part in ("- file0", "## Failing tests\n\n- test_0"))


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/test_a.py": "", "uv.lock": ""}, "uv run pytest -q"),
        ({"manage.py": "", "app/tests/test_a.py": ""}, "python manage.py test"),
        ({"manage.py": "", "pytest.ini": "", ".venv/bin/python": ""}, ".venv/bin/pytest -q"),
        ({"package.json": '{"scripts": {"test": "vitest"}}'}, "npm test"),
        ({"package.json": '{"scripts": {"test": "echo no"}}', "Makefile": "test:"}, "make test"),
        ({"go.mod": ""}, "go test ./..."),
    ],
)
def test_the_test_command_is_found(project, files, command):
    project.write(files)
    assert guess_checks(project.root)[0].command == command


@pytest.mark.usefixtures("preloaded")
def test_init_writes_a_config_that_works_and_overwrites_none(project):
    assert project.greenproof("init").exit_code == 2
    assert project.greenproof("init", "--check", "! test -e 'a: b'").exit_code == 0
    assert project.greenproof("init", "--", "false").exit_code == 2
    project.count(1).assert_steadily_green()
