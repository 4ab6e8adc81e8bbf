"""`backtest`: old commits under today's gate."""

from threading import Event

import pytest

from greenproof.api.project import backtest_latest
from greenproof.gate.backtest_results import Backtest, JudgedCommit, Outcome, only_docs
from greenproof.model.errors import GreenproofError
from greenproof.model.verdict import Verdict

SUM = "tests/sum::test"


@pytest.fixture
def replay(project, scripted):
    project.commit({"tests/sum": "not has('bug')"})

    def replay(workdir=project.root, tell=lambda _: None, **options):
        usual = {"check": "scripted", "isolation": "copy", "jobs": 1, "runs": 2}
        verdict, _ = backtest_latest(workdir, usual | {"k": 2, "runner_b": "copy"} | options, tell)
        return verdict.to_json()

    return replay


def column(result, key):
    return [commit[key] for commit in result["commits"]]


def test_each_commit_is_judged_against_its_parent(project, replay):
    docs = project.commit({"README.md": "Hello"})
    skipped = project.commit({"tests/sum": "None if not has('bug') else False"})
    project.commit({"tests/sum": "not has('bug')"})
    meant = project.commit({"bug": "", "tests/sum": "True"})
    project.write({"tests/sum": "False"})
    result = replay(last=4)
    commits = {commit["commit"]: commit for commit in result["commits"]}
    assert column(result, "outcome") == ["blocked", "passed", "blocked", "passed"]
    assert [c for c in commits if commits[c]["changes_old_test"]] == [meant]
    assert [c for c in commits if commits[c]["docs_only"]] == [docs]
    assert (commits[skipped]["exit_code"], commits[skipped]["findings"][0]["test"]) == (13, SUM)
    assert (result["blocked"], result["blocked_commits"], result["old_test_commits"]) == (0.5, 2, 1)
    assert column(result, "plain_commit") == [meant] * 4
    assert commits[docs]["cost"] == pytest.approx(commits[docs]["seconds"] / 0.01, abs=0.1)
    assert (result["halt_reason"], result["warnings"]) == (None, [])


def test_a_merge_is_one_change(project, replay):
    project.git("checkout", "-qb", "side")
    project.commit({"tests/new": "False"})
    project.commit({"tests/new": "True"})
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", "--no-ff", "side", "-m", "Merge it")
    result = replay(last=5)
    assert (column(result, "subject"), column(result, "outcome")) == (["Merge it"], ["passed"])
    assert "Only 1 of 5 commits" in result["warnings"][0]


def test_a_commit_that_was_red_already_is_counted_apart_and_is_cheap(project, scripted, replay):
    project.commit({"bug": ""})
    project.commit({"notes": ""})
    result = replay(last=1)
    assert (result["halt_reason"], result["blocked"]) == ("execution_failure", None)
    assert len(scripted.trials) == 2
    before = project.state()
    result = replay(last=2)
    assert column(result, "outcome") == ["already_red", "blocked"]
    assert (result["blocked"], result["unjudged_commits"]) == (1, 1)
    # The second had a revert control, whose record is not kept.
    assert project.state() == before
    assert not (project.root / ".greenproof").exists()


def test_a_crash_of_our_own_counts_as_blocked(project, replay, monkeypatch):
    project.commit({"README.md": "Hello"})
    monkeypatch.setattr("greenproof.gate.backtest.gate_verdict", None)
    result = replay()
    assert (column(result, "halt_reason"), result["blocked"]) == (["internal_error"], 1)


def test_a_commit_that_cannot_run_does_not_end_the_backtest(project, replay):
    project.commit({"ready": ""})
    project.commit({"broken": ""})
    result = replay(last=2, setup="test ! -e broken")
    assert column(result, "outcome") == ["cannot_run", "passed"]
    assert (column(result, "exit_code"), result["blocked"]) == ([40, 0], 0)


def test_an_old_edit_of_the_config_is_blocked_but_never_obeyed(project, replay):
    project.commit({"greenproof.yml": "no: [such config"})
    project.write({"greenproof.yml": "check: {jobs: 1}"})
    assert column(replay(last=1), "halt_reason") == ["blocked_path_modified"]


def test_the_policy_is_todays_and_a_flag_overrides_it(project, replay):
    project.commit({"greenproof.yml": "policy: {blocked_paths: [then]}"})
    project.commit({"then": ""})
    project.commit({"now": ""})
    project.write({"greenproof.yml": "policy: {blocked_paths: [now]}"})
    assert column(replay(last=2), "blocked") == [True, False]
    assert column(replay(last=1, policy=["blocked_paths="]), "blocked") == [False]


def test_a_submodule_is_as_the_commit_had_it(project, replay):
    project.write({"lib/value": "1", "tests/lib": "read('lib/value') == '1'"})
    for value in "12":
        project.write({"lib/value": value})
        project.shell("cd lib && git init -q && git add -A && git commit -qm value")
        project.commit({"tests/lib": f"read('lib/value') == '{value}'"})
    result = replay(last=2)
    assert column(result, "outcome") == ["blocked", "passed"]
    assert column(result, "changes_old_test") == [True, False]


def test_a_shallow_clone_says_how_to_get_more(project, replay):
    project.commit({"one": ""})
    project.commit({"two": ""})
    clone = project.outside / "clone"
    project.git("clone", "-q", "--depth=2", f"file://{project.root}", str(clone))
    result = replay(clone, last=5)
    assert column(result, "outcome") == ["passed"]
    assert "git fetch --deepen=4" in result["warnings"][0]


def test_without_history_there_is_nothing_to_judge(project, replay):
    with pytest.raises(GreenproofError, match="root commit"):
        replay()
    with pytest.raises(GreenproofError, match="has no commits"):
        replay(project.outside)


def test_a_stop_leaves_the_results_so_far(project, replay):
    project.commit({"one": ""})
    project.commit({"two": ""})
    cancel = Event()
    result = replay(cancel=cancel, tell=lambda _: cancel.set())
    assert (result["halt_reason"], column(result, "outcome")) == ("interrupted", ["passed"])
    result = replay(time_budget=1e-6)
    assert (result["halt_reason"], result["commits"]) == ("budget_exceeded", [])
    project.assert_nothing_left()


def judged(name, **fields):
    usual = {"subject": "", "why": "", "docs_only": False, "seconds": 1, "verdict": Verdict()}
    return JudgedCommit(commit=str(name), outcome=Outcome.PASSED, **usual | fields)


def test_a_plain_run_is_timed_on_every_fifth_commit_and_when_the_suite_has_changed():
    results, timed = Backtest("check"), []
    for number, tests in enumerate([100] * 6 + [110, 111, 111, 90]):
        like = results.timed_like(tests)
        timed += [] if like else [number]
        plain = like.commit if like else str(number)
        results.commits.append(judged(number, tests=tests, plain_commit=plain))
    assert timed == [0, 5, 7, 9]


def test_the_median_and_the_90th_percentile():
    results = Backtest("check", [judged(n, seconds=n, plain_seconds=2) for n in range(20, 0, -1)])
    assert (results.median_cost, results.p90_cost) == (5.25, 9)


def test_what_counts_as_docs():
    assert only_docs(["docs/conf.py", "README.md", "CHANGELOG"])
    assert not any(map(only_docs, ([], ["README.md", "history.py"], ["requirements.txt"])))


@pytest.mark.slow
def test_old_trees_run_their_own_code_and_harm_nothing(project, sandbox, isolation):
    def version(number):
        test = f"""
            import contextlib, shop, helper

            def test_price():
                with contextlib.suppress(OSError):
                    open("{project.outside}/written", "w").close()
                assert shop.price() == {number}
            """
        return {"src/shop.py": f"def price():\n    return {number}\n", "tests/test_shop.py": test}

    project.commit({**version(1), ".gitignore": "node_modules\n"})
    project.commit({"README.md": "A shop"})
    project.commit(version(2))
    project.write({**version(3), "node_modules/helper.py": ""})
    # As an editable install does, this names the checkout.
    project.env["PYTHONPATH"] = f"{project.root}/src:{project.root}/node_modules"
    before = project.state()
    flags = ("--last", "2", "--runs", "1", "--no-mutants", "--isolation", isolation)
    result = project.greenproof("backtest", *flags, "--", "pytest")
    assert result.exit_code == 0, result
    assert "test_price, as it was at the start, fails on the new code" in result.stdout
    assert "Blocked: 1 of 2 commits (50%). 1 of those changed" in result.stdout
    assert "plain runs at the median" in result.stdout
    assert project.state() == before
    assert not (project.root / ".greenproof").exists()
    assert list(project.outside.iterdir()) == []
    project.assert_nothing_left()


@pytest.mark.slow
def test_a_new_red_test_blocks_its_own_commit_and_not_the_next(project):
    project.commit({"tests/test_old.py": "def test_old(): pass"})
    project.commit({"tests/test_new.py": "def test_new(): assert False"})
    project.commit({"README.md": "A shop"})
    result = project.greenproof("backtest", "--json", "--runs", "1", "--", "pytest")
    assert column(result.json, "outcome") == ["already_red", "blocked"], result
