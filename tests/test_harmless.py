"""After a command the user's files are as before, whatever this machine can confine a run with."""

import os

import pytest
from confining import limit
from environments import layered_environment, site_packages
from support import require_program

from greenproof.engine.workspaces.building import MAX_COPIED_BYTES, managed_environment

pytestmark = pytest.mark.usefixtures("preloaded")

TIDY = """
    import pathlib
    def tidy(dry_run):
        old = list((pathlib.Path.home() / "exports").glob("*"))
        if {}:
            return len(old)
        for path in old:
            path.unlink()
        return 1
    """
UNIT = "python -m unittest"


def unit_test(*lines):
    body = "".join(f"\n        {line}" for line in lines)
    return f"import unittest\nclass T(unittest.TestCase):\n    def test(self):{body}\n"


@pytest.fixture(params=["overlay", "copy", "read_only", "landlock", "nothing"])
def means(project, request):
    """Flags for a machine whose best means of confinement is the one named."""
    return limit(project, request, request.param)


@pytest.fixture
def export(project):
    path = project.root.with_name("home") / "exports/may"
    path.parent.mkdir()
    path.write_text("precious")
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_a_mutant_deletes_nothing_and_a_refused_write_is_no_kill(project, means, export, request):
    test = unit_test("import tidy", "assert tidy.tidy(True) is not None")
    project.commit({"tidy.py": TIDY.format("dry_run"), "test_tidy.py": test})
    project.write({"tidy.py": TIDY.format("dry_run or not old")})
    result = project.doctor("--only", "adequacy", *means, check=UNIT)
    assert export.read_text() == "precious"
    assert result.json["adequacy"]["killed"] == 0, result
    assert result.gates["adequacy"] in ("fail", "skipped")
    assert ("cannot be confined" in result.warnings) == ("[nothing]" in request.node.name)


@pytest.mark.slow
def test_an_old_tree_and_its_tests_delete_nothing(project, means, export, request):
    harm = 'rm -f "$HOME/exports/may" 2>/dev/null'
    project.commit({"run.sh": f"{harm}; true"})
    project.write({"run.sh": "true"})
    result = project.greenproof(
        "gate", "--json", *("--runs", 1, "--waive", "adequacy"), *means, "--check", "sh run.sh"
    )
    assert result.exit_code == (30 if "[nothing]" in request.node.name else 0), result
    assert export.exists()


def test_a_shifted_clock_deletes_nothing(project, export, sandbox):
    code = f"import os, time; time.time() < 4e9 or os.remove({str(export)!r})"
    project.commit({"expire.py": code})
    result = project.greenproof("rerun", "--clock", "2100-01-01", "--check", "python expire.py")
    assert result.exit_code == 0, result
    assert export.exists()


@pytest.mark.slow
def test_large_ignored_paths_can_be_written_and_stay_as_they_were(project, means):
    project.commit({".gitignore": "build\ndata.db"})
    project.write({"build/model": "", "build/small": "old", "data.db": "old"})
    for name in ("build/model", "data.db"):
        os.truncate(project.root / name, MAX_COPIED_BYTES + 1)
    check = (
        'test "$(cat build/small)$(head -c3 data.db)" = oldold'
        " && rm build/* && echo new >data.db && test ! -e build/small"
    )
    result = project.doctor("--only", "determinism", "--runs", 2, "--jobs", 1, *means, check=check)
    result.assert_steadily_green()
    assert (project.root / "build/small").read_text() == "old"
    assert (project.root / "data.db").stat().st_size > MAX_COPIED_BYTES


@pytest.mark.slow
@pytest.mark.parametrize("where", ["inside", "outside", "linked"])
def test_what_setup_and_the_check_install_stays_out_of_the_environment(
    project, means, plain_environment, where
):
    project.commit({".gitignore": ".venv"})
    folder = project.root / ".venv" if where == "inside" else project.outside / "venv"
    environment = layered_environment(folder, plain_environment)
    (site_packages(environment) / "old.py").write_text("")
    (environment / "bin/install").write_text(
        f"#!{environment}/bin/python\nimport sys, sysconfig\n"
        "open(sysconfig.get_path('purelib') + '/' + sys.argv[1] + '.py', 'x')"
    )
    (environment / "bin/install").chmod(0o755)
    programs = ""
    if where == "linked":
        (project.root / ".venv").symlink_to(environment)
        programs = ".venv/bin/"
    else:
        project.env["PATH"] = f"{environment}/bin:{project.env['PATH']}"
    before = contents(environment)
    check = f"{programs}install two && {programs}python -c 'import old, one, two'"
    flags = ("--only", "determinism", "--runs", 2, "--setup", f"{programs}install one")
    project.doctor(*flags, *means, check=check).assert_steadily_green()
    assert contents(environment) == before


@pytest.mark.slow
def test_node_can_make_a_cache_folder_in_node_modules(project, means):
    require_program("node")
    project.commit({".gitignore": "node_modules"})
    project.write({"node_modules/a/index.js": ""})
    check = "node -e \"fs.promises.mkdir('node_modules/.vite/results', {recursive: true})\""
    result = project.doctor("--only", "determinism", "--runs", 2, *means, check=check)
    result.assert_steadily_green()
    assert not (project.root / "node_modules/.vite").exists()


def test_a_leftover_in_node_modules_is_a_side_effect(project, sandbox):
    project.commit({".gitignore": "node_modules"})
    project.write({"node_modules/a/index.js": ""})
    result = project.doctor("--only", "idempotency", check="mkdir node_modules/a/made")
    assert result.ending == (14, "check_has_side_effects"), result
    assert not (project.root / "node_modules/a/made").exists()


def test_poetry_gets_no_environment_of_its_own_for_a_workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("POETRY_VIRTUALENVS_PATH", str(tmp_path))
    assert managed_environment(tmp_path) == (None, {})
    (tmp_path / "poetry.lock").touch()
    assert managed_environment(tmp_path) == (None, {"POETRY_VIRTUALENVS_IN_PROJECT": "true"})


def test_mutants_can_be_left_out(project):
    test = unit_test("import shop", "assert shop.total(1, 2) == 3")
    project.commit({"shop.py": "def total(a, b):\n    return a + b\n", "test_shop.py": test})
    project.write({"shop.py": "def total(a, b):\n    return b + a\n"})
    result = project.greenproof("gate", "--runs", 1, "--check", UNIT, "--no-mutants")
    assert result.exit_code == 0 and "(no mutants," in result.stdout, result


@pytest.mark.slow
def test_an_edit_to_a_test_that_cannot_run_confined_needs_approval(project, request, export):
    flags = ("--json", "--runs", 1, "--no-mutants", *limit(project, request, "read_only"))
    test = unit_test(f"open({str(export)!r}, 'a').close()", "import shop", "assert shop.N == 1")
    project.commit({"shop.py": "N = 1", "test_shop.py": test})
    project.write({"test_shop.py": f"{test}    def test_more(self): pass"})
    assert project.greenproof("gate", *flags, "--check", UNIT).ending == (0, None)
    project.write({"shop.py": "N = 2", "test_shop.py": test.replace("== 1", "== 2")})
    result = project.greenproof("gate", *flags, "--check", UNIT)
    assert result.ending == (30, "isolation_unsatisfiable"), result
    assert "writes outside its workspace" in result.json["violations"][0]["detail"]


@pytest.mark.slow
def test_so_does_an_edit_to_its_helper(project, request, export):
    flags = ("--json", "--runs", 1, "--no-mutants", *limit(project, request, "read_only"))
    test = unit_test(f"open({str(export)!r}, 'a').close()", "from tests import rules")
    files = {"test_shop.py": test, "test_other.py": unit_test("pass"), "shop.py": "N = 1"}
    project.commit(files | {"tests/rules.py": "import shop\nassert shop.N == 1\n"})
    project.write({"shop.py": "N = 2", "tests/rules.py": "import shop\nassert shop.N\n"})
    result = project.greenproof("gate", *flags, "--check", UNIT)
    assert result.ending == (30, "isolation_unsatisfiable"), result
    assert "tests/rules.py changed" in result.json["violations"][0]["detail"]
