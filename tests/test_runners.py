"""Every runner must give the same answers."""

import os
import shutil
import signal
import subprocess

import pytest
from machines import Machine, call, dask_cluster, free_port, podman_image, ssh_server
from shops import JUNIT_CHECK, JUNIT_RUNNER
from support import finish, wait_until

from greenproof.engine.remote.link import START, boot_line
from greenproof.engine.remote.runner import parse_runner
from greenproof.engine.remote.wire import decode, encode

pytestmark = [pytest.mark.usefixtures("preloaded"), pytest.mark.slow]


@pytest.fixture(scope="session")
def ssh(tmp_path_factory, plain_environment):
    with ssh_server(tmp_path_factory.mktemp("ssh"), plain_environment) as machine:
        yield machine


@pytest.fixture(scope="session")
def dask(tmp_path_factory, plain_environment):
    with dask_cluster(tmp_path_factory.mktemp("dask"), plain_environment) as machine:
        yield machine


@pytest.fixture(scope="session")
def podman(tmp_path_factory, plain_environment):
    with podman_image(tmp_path_factory.mktemp("pod"), plain_environment) as machine:
        yield machine


@pytest.fixture(params=["local", "ssh", "dask", "podman"])
def runner(request, project):
    remote = request.param != "local"
    return (request.getfixturevalue(request.param) if remote else Machine("local")).lend_to(project)


class TestConformance:
    def test_pytest_on_the_snapshot_after_setup(self, project, runner):
        tests = """
            import os, pytest
            def test_files():
                assert open("made").read() == open("link").read() == "uncommitted"
                assert os.access("tool", os.X_OK) and os.environ["GREENPROOF_SEED"]
            def test_red(): assert 1 == 2
            def test_skipped(): pytest.skip()
            """
        project.commit({"sub/test_a.py": tests, "sub/tool": "#!/bin/sh"})
        project.write({"sub/new": "uncommitted"})
        (project.root / "sub/link").symlink_to("new")
        flags = ("--runner", runner, "--workdir", "sub", "--setup", "cp new made")
        result = project.count(2, *flags, check="python3 -m pytest -q")
        assert (result.exit_code, result.json["results_from"]) == (1, "pytest"), result
        assert [red["test"] for red in result.json["red"]] == ["test_a.py::test_red"]
        assert sum(result.json["workers"].values()) == (0 if runner == "local" else 2)
        project.assert_nothing_left()

    def test_a_report_a_seed_and_a_time_out(self, project, runner):
        project.commit({"run.sh": JUNIT_RUNNER, "t/seed.sh": "test $GREENPROOF_SEED != 7"})
        flags = ("rerun", "--json", "--runner", runner)
        seeded = project.greenproof(*flags, "--seed", 7, "--focus", "seed", *JUNIT_CHECK)
        assert seeded.ending == (1, "check_failed"), seeded
        hung = project.greenproof(*flags, "--timeout", "100ms", "--check", "sleep 99 & sleep 99")
        assert (hung.exit_code, hung.json["check_exit"]) == (1, None), hung

    def test_a_second_run_sees_the_firsts_leftovers_and_a_fresh_one_does_not(self, project, runner):
        project.commit({"a": ""})
        check = "test ! -e left && touch left"
        flags = ("--runner", runner, "--only", "idempotency", "--reset", "rm left")
        result = project.doctor(*flags, "--isolation", "copy", check=check)
        assert (result.gates["idempotency"], result.warnings) == ("pass", ""), result

    def test_a_revert_control(self, project, runner):
        project.commit({"check.sh": "true", "fixtures/a": "1"})
        project.write({"check.sh": 'grep -q good "$GREENPROOF_INPUT"', "fixtures/a": "2"})
        (project.outside / "input").write_text("bad")
        second = "copy" if runner == "local" else runner
        flags = ("--json", "--k", 2, "--runner-b", second, "--input", project.outside / "input")
        record = project.greenproof("revert-control", *flags, "--check", "sh check.sh").json
        assert record["cells"] == {"patch": "STABLE_FAIL", "revert": "STABLE_PASS"}, record
        assert (record["decision"], record["runners"]) == ("STABLE_PATCH_FAIL", ["local", second])


def test_a_remote_doctor_measures_adequacy_and_names_what_it_cannot(project, ssh):
    project.commit({"shop.py": "", "test_a.py": "import shop\ndef test_a(): assert shop.f() == 1"})
    project.write({"shop.py": "def f():\n    return 1\ndef g():\n    return 2\n"})
    gates = ("--only", "adequacy", "--only", "hermeticity", "--only", "isolation")
    result = project.doctor(*gates, "--runner", ssh.lend_to(project), check="pytest")
    assert result.uncovered == [("shop.py", 4)], result
    assert result.json["adequacy"]["killed"] == 2
    assert (result.gates["hermeticity"], result.gates["isolation"]) == ("skipped", "skipped")


def test_a_gate_on_another_machine_puts_the_old_tests_back(project, ssh):
    files = {"shop.py": "A = 1\n", "test_a.py": "import shop\ndef test_a(): assert shop.A == 1"}
    project.commit(files)
    project.write({name: text.replace("1", "2") for name, text in files.items()})
    flags = ("--runner", ssh.lend_to(project), "--runs", 2, "--json")
    result = project.greenproof("gate", *flags, "--", "pytest")
    assert [found["test"] for found in result.json["violations"]] == ["test_a.py::test_a"], result


def test_a_loop_a_backtest_and_a_bisection_on_another_machine(project, ssh):
    tests = "import shop, time\ndef test_a(): assert time.timezone != shop.ZONE"
    good = project.commit({"shop.py": "ZONE = 1\n", "test_a.py": tests})
    bad = project.commit({"shop.py": "ZONE = -19800\n"})
    flags = ("--runner", ssh.lend_to(project), "--json", "--check", "pytest")
    found = project.greenproof("bisect", "test_a", "--good", good, "--dimension=timezone", *flags)
    assert found.json["commit"] == bad, found
    flags += ("--runs", 2, "--no-mutants")
    assert project.greenproof("backtest", "--last", 1, *flags).json["judged_commits"] == 1
    project.commit({"shop.py": "ZONE = 0\n"})
    agent = ("--exec", "echo ZONE = 1 >shop.py", "--no-adversarial", "--only", "determinism")
    assert project.greenproof("run", *agent, *flags).ending == (0, "success_condition_met")


def test_the_history_travels_without_its_credentials(project, ssh):
    commit = project.commit({"a": "1"})
    project.git("config", "http.extraheader", "secret")
    check = f"git log --format=%H | grep -q {commit} && ! git config http.extraheader"
    project.count(1, "--runner", ssh.lend_to(project), check=check).assert_steadily_green()


def test_ignored_files_and_variables_stay_here(project, ssh):
    project.commit({".gitignore": ".env", ".env": "secret"})
    check = 'test ! -e .env -a -z "$MINE"'
    result = project.count(1, "--runner", ssh.lend_to(project), check=check, env={"MINE": "1"})
    result.assert_steadily_green()


def test_an_unknown_host_key_is_refused_whatever_the_config_says(project, ssh):
    project.commit({"a": ""})
    result = project.count(
        1, "--runner", ssh.lend_to(project).replace("remote", "stranger"), check=":"
    )
    assert result.ending == (40, "execution_failure")
    assert "Host key verification failed" in result.json["error_output"]


@pytest.mark.parametrize(("lost_calls", "runs", "exit_code"), [("3", 5, 0), ("[3-9]", 2, 40)])
def test_a_lost_connection_is_no_outcome(project, ssh, lost_calls, runs, exit_code):
    project.commit({"a": ""})
    calls = project.outside / "calls"
    # Its parent is the worker. Were the run counted, it would be a failure.
    check = f"echo >>{calls}; case $(wc -l <{calls}) in {lost_calls}) kill -9 $PPID; exit 1;; esac"
    result = project.count(5, "--runner", ssh.lend_to(project), check=check)
    assert (result.exit_code, result.probe["passes"], result.probe["runs"]) == (
        exit_code,
        runs,
        runs,
    )
    assert "lost a worker" in result.warnings
    assert project.greenproof("evidence", "show", "--json").json["evidence"][0]["runs"] == runs


def test_workers_that_disagree_steadily_are_skew_and_no_flake(project, dask):
    project.commit({"a": ""})
    result = project.count(30, "--jobs", 2, "--runner", dask.url, check="test $WORKER = 0")
    assert result.ending == (14, "check_not_hermetic"), result
    assert result.causes == {"": "environment_skew"}
    assert (result.probe["runs"], result.probe["flake_count"]) == (30, 0)


def test_a_cancelled_request_that_arrives_late_is_not_run(tmp_path):
    with subprocess.Popen(START, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        requests = [(1, "cancel"), (0, "cpus"), (2, "cpus")]
        lines = [encode({"id": id_, "lane": "0", "steps": [[step]]}) for id_, step in requests]
        worker.stdin.write(b"".join([boot_line(str(tmp_path)), *lines]))
        worker.stdin.flush()
        replies = [decode(worker.stdout.readline()) for _ in range(2)]
    assert {reply["id"]: "results" in reply for reply in replies} == {0: False, 2: True}


def test_a_killed_dask_worker_costs_no_run_and_adds_none(project, tmp_path, plain_environment):
    project.commit({"a": ""})
    stuck = project.outside / "stuck"
    check = (
        f"echo >>{project.outside}/$WORKER; test $(wc -l <{project.outside}/$WORKER)$WORKER != 61"
    )
    check += f" || {{ touch {stuck}; sleep 999; }}"
    with dask_cluster(tmp_path, plain_environment) as cluster:
        flags = ("--json", "--no-adversarial", "--runs", 60, "--jobs", 2, "--runner", cluster.url)
        with project.started(
            [*project.program, "probe-check", *flags, "--check", check]
        ) as process:
            wait_until(stuck.exists)
            cluster.workers[1].send_signal(signal.SIGKILL)
            result = finish(process)
    result.assert_steadily_green()
    assert (result.probe["runs"], len(result.json["workers"])) == (60, 2)
    assert "lost a worker" in result.warnings


def test_each_container_is_new_and_offline_and_none_is_left(project, podman):
    project.commit({"a": ""})
    # docker takes the same words.
    (project.outside / "docker").symlink_to(shutil.which("podman"))
    url = podman.lend_to(project).replace("podman", "docker")
    project.env["PATH"] = f"{project.outside}:{project.env['PATH']}"
    check = "test ! -e /tmp/mark && touch /tmp/mark && test $(grep -c : /proc/net/dev) = 1"
    project.count(2, "--runner", url, check=check).assert_steadily_green()
    left = call("sh", "-c", "podman ps -aq; podman images -q", env=os.environ | podman.env)
    assert len(left.split()) == 1


def test_a_runner_that_is_not_there(project, ssh):
    project.commit({"a": ""})
    url = ssh.lend_to(project).rpartition(":")[0] + f":{free_port()}"
    result = project.count(1, "--runner", url, check="true")
    assert (result.ending, result.probe["runs"]) == ((40, "execution_failure"), 0)


@pytest.mark.parametrize(
    "name", ["ssh://-oProxyCommand=x", "docker://--privileged", "dask://a", "a"]
)
def test_no_name_can_pass_for_an_option(name):
    with pytest.raises(ValueError, match="is no runner"):
        parse_runner(name)


def test_the_wire_carries_any_bytes_and_passes_over_noise():
    message = {"id": 1, "steps": [["edit", "\udcff\n", bytes(range(256))]]}
    assert decode(b"motd" + encode(message)) == message
    assert decode(b"Welcome\n") is decode(encode(message)[:-5]) is None
