import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import require_program

from greenproof import CommitMeta, JudgeVerdict, StalenessRule

pytestmark = pytest.mark.usefixtures("preloaded")

NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)
HEAD = CommitMeta("abcdef12", NOON, "7ee7ee")
GO_TIME = "2026-05-01T14:00:00.123456789+02:00"


def decide(project, *flags, **verdict):
    (project.outside / "v.json").write_text(json.dumps({"evaluated_at": GO_TIME} | verdict))
    return project.greenproof("verdict", "decide", project.outside / "v.json", "--json", *flags)


def action(result):
    return result.exit_code, [k for k in ("stale", "bounce", "rejudge", "accept") if result.json[k]]


@pytest.mark.parametrize(
    ("commit", "seconds", "tree", "stale"),
    [
        ("abcdef12", None, "7ee7ee", True),
        ("abcdef12", 0, "01d01d", True),
        ("01d01d", -99, "7ee7ee", False),
        ("ABCDE", -99, "", False),
        ("a", 99, None, True),
        ("01d01d", 99, None, True),
        ("", -5, None, False),
        ("", -6, None, True),
    ],
)
def test_the_rule(commit, seconds, tree, stale):
    when = None if seconds is None else NOON + timedelta(seconds=seconds)
    assert StalenessRule().is_stale(JudgeVerdict(commit, when, "fail", tree=tree), HEAD) is stale


@given(
    st.builds(
        JudgeVerdict,
        commit_sha=st.sampled_from([None, "", HEAD.sha, "01d01d"]),
        evaluated_at=st.none() | st.datetimes(timezones=st.just(UTC)),
        status=st.sampled_from(["pass", "FAIL"]),
        tree=st.sampled_from([None, HEAD.tree, "01d01d"]),
    )
)
def test_only_a_fresh_verdict_acts_and_only_a_named_one_approves(verdict):
    act = StalenessRule().decide(verdict, HEAD)
    assert act.bounce + act.rejudge + act.accept <= 1
    assert not (act.stale and (act.bounce or act.accept))
    assert not act.accept or (verdict.tree or verdict.commit_sha) in (HEAD.tree, HEAD.sha)


def test_each_kind_of_verdict_as_go_writes_it(project):
    old, new = project.commit({"a": "1"}), project.commit({"a": "2"})
    bounced = project.outside / "bounced"
    cases = [
        ({"commit_sha": new[:7], "status": "FAIL"}, (1, ["bounce"])),
        ({"commit_sha": old, "status": "fail"}, (16, ["stale", "rejudge"])),
        ({"CommitSHA": new, "status": "Pass"}, (0, ["accept"])),
        ({"commit_sha": "HEAD", "status": "pass"}, (16, ["stale"])),
        (
            {"commit_sha": new, "status": "pass", "evaluated_at": "0001-01-01T00:00:00Z"},
            (16, ["stale"]),
        ),
        ({"commit_sha": "", "status": "pass", "evaluated_at": "2999-01-01T00:00:00Z"}, (16, [])),
    ]
    for verdict, expected in cases:
        assert action(decide(project, "--on-bounce", f"echo >>{bounced}", **verdict)) == expected
    assert bounced.read_text() == "\n"


def test_a_tree_goes_stale_with_an_uncommitted_edit_and_not_with_a_record(project):
    project.commit({"a": "1", ".greenproof/records/r.json": "{}"})
    verdict = {"tree": project.git("rev-parse", "HEAD^{tree}"), "status": "pass"}
    assert action(decide(project, **verdict)) == (0, ["accept"])
    project.write({"a": "2"})
    assert action(decide(project, **verdict)) == (16, ["stale"])


@pytest.mark.parametrize(
    "verdict", [{"status": "ok"}, {}, {"status": "pass", "evaluated_at": "2026-05-01T12:00"}]
)
def test_an_unclear_verdict(project, verdict):
    assert decide(project, **verdict).ending == (2, "usage_error")


def test_the_judge_sees_head_and_not_the_working_tree(project):
    commit = project.commit({"a": "good"})
    project.write({"a": "bad", "stray": ""})
    judge = 'grep -q good a && test ! -e stray && test -z "$(git status --porcelain)"'
    verdict = project.greenproof("verdict", "judge", "--json", "--judge", judge).json["verdict"]
    assert (verdict["commit_sha"], verdict["status"]) == (commit, "pass")
    missing = project.greenproof("verdict", "judge", "--json", "--judge", "no-such-judge")
    assert missing.ending == (40, "execution_failure")


@pytest.mark.parametrize(
    ("races", "expected"), [(2, (0, ["accept"])), (99, (16, ["stale", "rejudge"]))]
)
def test_a_commit_during_the_judging_is_judged_again_a_few_times(project, races, expected):
    """The judge fails the commit that it sees, and a worker meanwhile makes the next."""
    project.commit({"n": "0"})
    worker = f"cd $(cat {project.outside}/root); echo $(($(cat n) + 1)) >n; git commit -qam more"
    (project.outside / "root").write_text(str(project.root))
    judge = f"test $(cat n) = {races} || {{ {worker}; false; }}"
    result = decide(
        project, "--judge", judge, "--on-bounce", "exit 9", status="fail", commit_sha="0000"
    )
    assert action(result) == expected, result
    assert result.json["rejudged"] == min(races + 1, 5)


def test_the_counters_add_up_across_calls_and_promtool_accepts_them(project):
    require_program("promtool")
    commit, metrics = project.commit(), project.outside / "verdicts.prom"
    flags = ("--metrics-file", metrics, "--workspace", 'a"b\n')
    for sha, status in [("0000", "fail"), ("0000", "fail"), (commit, "pass"), (commit, "pass")]:
        decide(project, *flags, commit_sha=sha, status=status)
    lines = metrics.read_text().splitlines()
    assert r'greenproof_stale_verdicts_total{action="discarded",workspace="a\"b\n"} 2.0' in lines
    assert r'hivemind_git_rerere_hits_total{workspace="a\"b\n"} 1.0' in lines
    checked = project.shell(f"promtool check metrics <{metrics}")
    assert (checked.exit_code, checked.stderr) == (0, "")
