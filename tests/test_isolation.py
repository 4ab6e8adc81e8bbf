from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("preloaded")


@pytest.mark.slow
def test_the_sandbox_holds_no_credentials(project, sandbox):
    home = Path(project.env["HOME"])
    (home / ".ssh").mkdir()
    (home / ".ssh/id").write_text("not a real key")
    (home / ".netrc").write_text("not a real password")
    project.commit({"README": ""})
    result = project.doctor("--only", "isolation", check="true", env={"SHOP_API_KEY": "made-up"})
    assert result.gates["isolation"] == "pass", result

    hidden = '[ -z "$SHOP_API_KEY$(ls ~/.ssh)$(cat ~/.netrc)" ]'
    env = {"SHOP_API_KEY": "made-up"}
    for isolation, code in (("sandbox", 0), ("copy", 1)):
        rerun = project.greenproof("rerun", "--isolation", isolation, "--check", hidden, env=env)
        assert rerun.exit_code == code, rerun


def test_a_project_inside_a_credential_folder_exposes_it(tmp_path, project, sandbox):
    project.root = Path(project.env["HOME"], ".docker/project")
    project.commit({"README": ""})
    result = project.doctor("--only", "isolation", check="true")
    assert result.ending == (30, "isolation_unsatisfiable"), result
    assert ".docker" in result.findings[0]["detail"]


def test_a_check_that_needs_a_secret_is_not_called_isolated(project, sandbox):
    project.commit({"README": ""})
    result = project.doctor("--only", "isolation", check='[ "$A_TOKEN" ]', env={"A_TOKEN": "x"})
    result.assert_steadily_green()
    assert result.gates["isolation"] == "skipped"


@pytest.mark.parametrize(
    ("flags", "ending"),
    [
        (["--isolation", "copy", "--strict"], (30, "isolation_unsatisfiable")),
        (["--isolation", "copy"], (0, None)),
    ],
)
def test_open_zones_are_refused(project, flags, ending):
    project.commit({"README": ""})
    assert project.doctor("--only", "isolation", *flags, check="true").ending == ending
