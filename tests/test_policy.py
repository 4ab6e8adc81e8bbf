"""`policy:` and --policy, mostly on the scripted engine."""

import pytest
from scripted import COIN
from shops import K, loop, script

import greenproof
from greenproof.api.config import find_config
from greenproof.api.options import GateOptions, parse_options
from greenproof.api.requests import gate_request
from greenproof.judge.base_policy import open_context
from greenproof.judge.policy import ProjectPolicy
from greenproof.measure.workbench import open_workbench
from greenproof.model.progress import Progress
from greenproof.repo.bases import gate_base

CONFIG = "greenproof.yml"
LOOSE = "policy: {adequacy: advisory}"
WHOLE = """
policy:
  adequacy: Strict
  patch_flake: block
  blocked_paths: [ci/]
  waive: [clock]
  allowed_services: [localhost:5432]
  exempt: ["*.gen.py"]
"""


@pytest.fixture(autouse=True)
def _shop(project, in_process):
    project.commit({"tests/sum": "not has('bug')", "tests/coin": f"not has('flaky') or {COIN}"})


def in_force(workdir, **options):
    asked = gate_request(workdir, parse_options(GateOptions, {"check": "true"} | options))
    with open_workbench(asked, Progress(None, None)) as bench:
        return open_context(bench, asked, gate_base).request


def test_every_key_reaches_the_request_and_flags_add_to_the_lists(project):
    project.commit({CONFIG: "\ufeff" + WHOLE.replace("\n", "\r\n")})
    project.write({"notes": ""})
    request = in_force(project.root, waive="locale", blocked_path="docs/")
    assert (request.adequacy, request.patch_flake) == ("strict", "block")
    assert (request.guards.blocked, request.waived) == (("ci/", "docs/"), {"clock", "locale"})
    assert (request.allowed_services, request.exempt) == (("localhost:5432",), ("*.gen.py",))
    assert not request.warnings


@pytest.mark.parametrize(
    "policy",
    [
        ["adequacy=advisory", "exempt=a", "exempt=b", "waive="],
        {"adequacy": "advisory", "exempt": ["a", "b"], "waive": []},
    ],
)
def test_a_call_can_set_any_key(project, policy):
    project.commit({CONFIG: WHOLE})
    project.write({"notes": ""})
    request = in_force(project.root, policy=policy)
    assert (request.adequacy, request.exempt, request.waived) == ("advisory", ("a", "b"), set())
    assert request.patch_flake == "block"


@pytest.mark.parametrize(
    ("base", "adequacy", "warning"),
    [
        ({"notes": ""}, "balanced", "does not hold yet"),
        ({CONFIG: WHOLE}, "strict", "does not hold yet"),
        ({"greenproof.yaml": WHOLE}, "strict", "does not hold yet"),
        ({CONFIG: WHOLE + "chek: 1"}, "strict", "does not hold yet"),
        ({CONFIG: "policy: {adequacy: lax}"}, "balanced", "bad value for policy.adequacy"),
        ({CONFIG: "policy: ["}, "balanced", "was not applied"),
    ],
)
def test_a_change_cannot_set_its_own_policy(project, base, adequacy, warning):
    project.commit(base)
    project.write({CONFIG: LOOSE})
    request = in_force(project.root)
    assert request.adequacy == adequacy
    assert warning in request.warnings[0]


def test_the_base_is_read_in_a_subfolder_through_a_link_and_by_another_name(project):
    project.write({"shared.yml": WHOLE, "app/notes": ""})
    (project.root / "app" / CONFIG).symlink_to("../shared.yml")
    project.commit({})
    project.write({"shared.yml": LOOSE})
    assert in_force(project.root / "app").adequacy == "strict"
    assert in_force(project.root, config=project.root / "shared.yml").adequacy == "strict"


def test_a_config_that_no_change_can_touch_is_taken_as_it_is(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "gate.yml"
    outside.write_text(LOOSE)
    project.commit({".gitignore": "local.yml", CONFIG: WHOLE})
    project.write({"local.yml": LOOSE, "new.yml": LOOSE})
    named = (outside, project.root / "local.yml", project.root / "new.yml")
    found = [in_force(project.root, config=path).adequacy for path in named]
    assert found == ["advisory", "advisory", "balanced"]


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ("balanced", "not NAME=VALUE"),
        ("adequcy=strict", "Did you mean adequacy?"),
        ("adequacy=", "Choose from advisory, balanced, strict"),
        ("waive=red", "not known"),
        ({"adequacy": None}, "not text"),
        ("exempt=a\\", "not a glob"),
    ],
)
def test_a_bad_setting_is_refused_with_the_fix(scripted, policy, said):
    with pytest.raises(greenproof.GreenproofError, match=said.replace("?", r"\?")):
        scripted.gate(policy=policy)
    assert not scripted.trials


@pytest.mark.parametrize(
    ("policy", "said"),
    [("{blocked_paths: ci/}", "should be a list"), ("{exmpt: []}", "Did you mean exempt")],
)
def test_a_bad_policy_in_the_working_tree_is_refused(project, scripted, policy, said):
    project.write({CONFIG: f"policy: {policy}"})
    with pytest.raises(greenproof.GreenproofError, match=said):
        scripted.gate()


def test_a_path_stays_blocked_for_the_change_that_unblocks_it(project, scripted):
    project.commit({CONFIG: WHOLE})
    project.write({CONFIG: LOOSE, "ci/run": ""})
    verdict = scripted.gate(allow_test_change=CONFIG)
    assert [f.culprits for f in verdict.findings] == [("ci/run",)]


def test_a_blocked_flake_gets_no_freeze_and_an_old_one_does_not_count(project, scripted):
    project.write({"flaky": ""})
    records = project.root / ".greenproof" / "records"
    blocked = scripted.gate(runs=K, k=K, policy="patch_flake=block")
    assert (blocked.exit_code, blocked.reason) == (14, "check_flaky")
    assert not list(records.glob("*.freeze"))
    assert scripted.gate(runs=K, k=K, policy="patch_flake=freeze").ok
    assert list(records.glob("*.freeze"))
    assert scripted.gate(runs=K, k=K, policy="patch_flake=block").exit_code == 14


def test_the_doctor_obeys_the_policy_and_probe_check_does_not(project, scripted):
    project.commit({CONFIG: "policy: {waive: [determinism]}", "tests/rare": "call % 3 != 0"})
    quick = {"runs": 5, "no_adversarial": True}
    assert scripted.api.doctor(only="determinism", **quick).ok
    assert scripted.api.probe(**quick).reason == "check_flaky"


def test_init_writes_a_policy(project):
    assert project.greenproof("init", "--", "true").exit_code == 0
    written = find_config(None, project.root).policy.as_policy()
    assert written == ProjectPolicy(adequacy="balanced", patch_flake="block")


@pytest.mark.slow
@pytest.mark.usefixtures("preloaded")
def test_a_resumed_loop_keeps_the_policy_of_its_start(project):
    project.commit({CONFIG: "policy: {blocked_paths: [ci/]}"})
    agent = script(f"echo 'policy: {{}}' >{CONFIG}", "mkdir ci; touch ci/run")
    flags = ("--once", "--allow-test-change", CONFIG, "--check", "test -e ci/run")
    assert loop(project, agent, *flags).ending == (12, "max_iterations_reached")
    resumed = project.greenproof("run", "--json", "--resume", "--once")
    assert [found["paths"] for found in resumed.json["violations"]] == [["ci/run"]]
