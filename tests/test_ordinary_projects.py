"""From `init` to the right verdict on an honest and a bad change, with no flag added by hand."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import pytest
from confining import limit
from environments import ROOT, cached_environment, node_modules
from support import on_both_releases, require

from greenproof.engine.watching import unix_peers
from greenproof.toolchains.base import without_now
from greenproof.toolchains.python import PYTHON
from greenproof.toolchains.python_source import statement_starts
from greenproof.toolchains.source import Source

pytestmark = pytest.mark.usefixtures("preloaded")
slow = pytest.mark.slow
UV, POETRY, PSYCOPG = "uv==0.13.15", "poetry==2.5.3", "psycopg[binary]==3.3.11"
IGNORED = ".venv\n.tox\n__pycache__\n*.egg-info\nbuild\nnode_modules\n"
PRICE = "def price(n):\n    return n + n + n\n"
TEST = "from shop import price\ndef test_price(): assert price(2) == 6\n"
SHOP = {"shop.py": PRICE, "test_shop.py": TEST}


def goes_right(project, check, path, test_path, *flags):
    """The bad change breaks the code, and rewrites the test to match."""
    assert (result := project.greenproof("init", "--json")).json["check"] == check, result
    project.commit({".gitignore": IGNORED})
    source, test = project.root / path, project.root / test_path
    source.write_text(source.read_text().replace("n + n + n", "n * 3"))
    result = project.greenproof("gate", "--json", "--runs", 2, *flags)
    assert (result.exit_code, bool(result.json["adequacy"]["killed"])) == (0, True), result
    source.write_text(source.read_text().replace("n * 3", "n * 4"))
    test.write_text(test.read_text().replace("6", "8"))
    result = project.greenproof("gate", "--json", "--runs", 2, *flags)
    assert (result.exit_code, len(result.json["violations"])) == (13, 1), result
    project.git("checkout", path, test_path)


def succeeds(project, command):
    assert (done := project.shell(command)).exit_code == 0, done


@pytest.fixture
def managers(project):
    """uv, Poetry and tox, with the package index that pip has here."""
    project.activate(cached_environment("managers", UV, POETRY, "tox==4.71.1", pinned=False))
    asked = [sys.executable, "-m", "pip", "config", "get", "global.index-url"]
    index = os.environ.get("PIP_INDEX_URL") or subprocess.run(asked, capture_output=True).stdout
    names = [name for name in os.environ if re.match("PIP_|UV_|SSL_|REQUESTS_|.*_proxy", name)]
    project.env |= {name: os.environ[name] for name in names}
    if index := os.fsdecode(index).strip():
        project.env |= {"PIP_INDEX_URL": index, "UV_DEFAULT_INDEX": index}


@pytest.fixture
def postgres():
    """A server that listens only on a socket in a folder of its own. Gives that folder."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    require(initdb, "PostgreSQL is not installed")
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o777)

        def call(program, *words):
            argv = [Path(initdb).with_name(program), "-D", f"{folder}/data", *words]
            subprocess.run(argv, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "--username=shop", "--auth=trust", "--no-sync")
        call("pg_ctl", "start", "-o", f"-F -k {folder} -c listen_addresses=")
        yield folder
        call("pg_ctl", "stop", "--mode=immediate")


@slow
@pytest.mark.usefixtures("managers")
def test_django_on_postgresql_under_uv(project, postgres, request):
    limit(project, request, "landlock")
    needs = json.dumps(["django==5.2.20", PSYCOPG])
    project.write(
        {
            "pyproject.toml": f'[project]\nname = "shop"\nversion = "1"\ndependencies = {needs}\n'
            'requires-python = ">=3.11"\n',
            "manage.py": """
                import os
                from django.core.management import execute_from_command_line
                os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
                execute_from_command_line()
                """,
            "settings.py": f"""
                import os
                INSTALLED_APPS = ["shop"]
                DATABASES = {{"default": {{
                    "ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "USER": "shop",
                    "HOST": {postgres!r},
                    "TEST": {{"NAME": "test_shop" + os.environ.get("GREENPROOF_LANE", "")}},
                }}}}
                """,
            "shop/__init__.py": PRICE,
            "shop/models.py": "from django.db import models\nclass Order(models.Model): pass\n",
            "shop/tests.py": """
                from django.test import TestCase
                from shop import models, price
                class Orders(TestCase):
                    def test_price(self):
                        models.Order.objects.bulk_create([models.Order(), models.Order()])
                        self.assertEqual(price(models.Order.objects.count()), 6)
                """,
        }
    )
    succeeds(project, "uv sync -q && uv run python manage.py test")
    service, config = f"{postgres}/.s.PGSQL.5432", project.root / "greenproof.yml"
    files, policy = ("shop/__init__.py", "shop/tests.py"), f"disposable_services={service}"
    goes_right(project, "uv run python manage.py test", *files, "--policy", policy)
    assert f'allowed_services: ["{service}"]' in config.read_text()

    project.write({files[0]: PRICE.replace("n + n + n", "3 * n")})
    result = project.greenproof("gate", "--json", "--runs", 1)
    assert (result.exit_code, result.json["adequacy_status"]["status"]) == (0, "skipped"), result
    tests = (project.root / files[1]).read_text()
    project.write({files[1]: tests.replace(", 6)", ", 2 * 3)")})
    result = project.greenproof("gate", "--json", "--runs", 1)
    assert result.ending == (30, "isolation_unsatisfiable"), result
    (line,) = re.findall(r"`(disposable_services: .*?)`", result.warnings)
    assert line == f'disposable_services: ["{service}"]'
    config.write_text(config.read_text().replace("policy:\n", f"policy:\n  {line}\n"))
    project.git("commit", "-qm", "Call the database disposable", "greenproof.yml")
    result = project.greenproof("gate", "--json", "--runs", 1)
    assert (result.exit_code, result.json["adequacy_status"]["status"]) == (0, "pass"), result
    assert "Not measured" not in result.warnings

    assert project.probe("--runs", 2).json["jobs"] == 1
    config.write_text(config.read_text().replace("check:\n", "check:\n  services_per_lane: true\n"))
    result = project.probe("--runs", 6)
    result.assert_steadily_green()
    assert "one at a time" not in result.warnings


@slow
def test_rows_from_postgresql_come_in_another_order(project, postgres):
    project.activate(cached_environment("psycopg", "pytest", PSYCOPG))
    tests = f"""\
        import psycopg
        def test_rows():
            run = psycopg.connect(host={postgres!r}, user="shop", dbname="postgres").execute
            run("CREATE TEMP TABLE t AS SELECT generate_series(1, 2) AS n")
            assert run("SELECT n, n FROM t WHERE n = %s LIMIT 1;", [1]).fetchall() == [(1, 1)]
            assert run("SELECT n FROM t").fetchall() == [(1,), (2,)]
        """
    project.commit({"test_a.py": tests})
    result = project.diagnose("query_order", check="pytest")
    assert [found["culprits"] for found in result.findings] == [["test_a.py:6"]], result


@slow
@pytest.mark.usefixtures("managers")
def test_tox(project):
    tox = "[testenv]\nskip_install = true\ndeps = pytest==9.2.0\ncommands = pytest -q\n"
    project.write(SHOP | {"tox.ini": tox})
    succeeds(project, "tox -e py")
    goes_right(project, "tox -e py", "shop.py", "test_shop.py")


@slow
@pytest.mark.usefixtures("managers")
def test_poetry(project):
    settings = "[tool.poetry]\npackage-mode = false\n"
    project.write(SHOP | {"pyproject.toml": settings})
    succeeds(project, "poetry lock && poetry run pip install -q pytest==9.2.0")
    goes_right(project, "poetry run pytest -q", "shop.py", "test_shop.py")


@slow
@pytest.mark.usefixtures("node")
def test_a_typescript_monorepo_with_vitest(project):
    root = {"workspaces": ["packages/*"], "scripts": {"test": "npm test --workspaces"}}
    files = {"package.json": json.dumps(root)}
    for name in ("cart", "till"):
        package = {"name": name, "type": "module", "scripts": {"test": "vitest"}}
        files |= {
            f"packages/{name}/package.json": json.dumps(package),
            f"packages/{name}/vitest.config.ts": "export default { test: { globals: true } };",
            f"packages/{name}/price.ts": "export function price(n: number): number {\n"
            "  return n + n + n;\n}\n",
            f"packages/{name}/price.test.ts": "import { price } from './price';\n"
            "test(`at ${Date.now()}`, () => { expect(price(2)).toBe(6); });\n",
        }
    project.write(files)
    (project.root / "node_modules").symlink_to(node_modules())
    goes_right(project, "npm test", "packages/cart/price.ts", "packages/cart/price.test.ts")


GO = {
    "shop.go": "package shop\n\nfunc Price(n int) int {\n\treturn n + n + n\n}\n",
    "shop_test.go": 'package shop\nimport ("fmt"; "testing")\n'
    'func TestPrice(t *testing.T) { if Price(2) != 6 { t.Fail() } else { fmt.Print("ok") } }\n',
}


@slow
@pytest.mark.usefixtures("go")
@on_both_releases
def test_a_go_module(project):
    project.write(GO)
    goes_right(project, "go test ./...", "shop.go", "shop_test.go")


@slow
@pytest.mark.usefixtures("go")
def test_go_with_a_coverage_profile_of_its_own(project):
    project.commit(GO | {".gitignore": "*.out"})
    project.write({"shop.go": GO["shop.go"].replace("n + n + n", "n * 3")})
    result = project.greenproof("gate", "--runs", 1, "--check", "go test -coverprofile c.out")
    assert result.exit_code == 0, result


@slow
def test_the_lowest_versions_that_are_declared(project):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [re.sub(r">=([^,]*).*", r"==\1", need) for need in declared]
    python = cached_environment("lowest", *lowest, pinned=False) / "bin/python"
    project.servers, project.program = None, ["env", f"PYTHONPATH={ROOT}/src", python]
    project.program += ["-m", "greenproof"]
    project.write(SHOP)
    goes_right(project, "pytest -q", "shop.py", "test_shop.py")
    assert project.perturb("clock").json["dimensions"]["clock"] == "held"


def test_a_change_that_mends_the_set_up(project):
    project.commit(SHOP | {"prepare.sh": "false"})
    project.write({"prepare.sh": "true"})
    flags = ("--setup", "sh prepare.sh", "--runs", 1, "--waive", "adequacy", "--json")
    result = project.greenproof("gate", *flags, "--", "pytest")
    assert (result.exit_code, "--setup fails without" in result.warnings) == (0, True), result


def test_a_partial_clone_is_judged_and_gains_no_object(project):
    project.commit(SHOP)
    project.git("config", "uploadpack.allowFilter", "true")
    project.commit({"shop.py": PRICE.replace("n + n + n", "n * 3")})
    clone = project.outside / "clone"
    project.git("clone", "-q", "--filter=blob:none", project.root.as_uri(), clone)
    before = set(clone.glob(".git/objects/*/*"))
    result = project.greenproof("gate", "--runs", 1, "--no-mutants", "--", "pytest", cwd=clone)
    assert (result.exit_code, set(clone.glob(".git/objects/*/*"))) == (0, before), result


def test_one_error_in_a_shared_set_up_is_one_finding(project):
    project.write_counter()
    tests = """
        import counter, pytest
        @pytest.fixture(scope="session")
        def database():
            if counter.tick() == 2: raise OSError("the test database is gone")
        @pytest.mark.parametrize("n", range(21))
        def test_a(database, n): pass
        """
    project.commit({"test_a.py": tests})
    (found,) = project.count(3, check="python -m pytest").findings
    assert (len(found["culprits"]), "the test database is gone" in found["detail"]) == (21, True)


def test_statements_in_syntax_newer_than_ours():
    code = 'type A[T] = list[\n T]\ndef f[T](a):\n    return f"{a["k"]}"\n# end\n'
    source = Source(code.encode(), PYTHON)
    assert statement_starts(source, source) == {1: 1, 2: 1, 3: 3, 4: 4}


def test_only_the_present_time_is_taken_out_of_an_id():
    now = time.strftime("%Y-%m-%dT%H:%M:%S.123Z", time.gmtime())
    assert without_now(f"at {now} or {time.time_ns()}") == "at <now>Z or <now>"
    fixed = "parses 2020-02-29T10:00:00 and 1582970400"
    assert without_now(fixed) == fixed


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux names a socket's peer")
def test_a_client_of_a_unix_socket_is_seen_from_outside():
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(path := f"{folder}/db")
        server.listen()
        client = "import socket as s; c = s.socket(s.AF_UNIX); c.connect(%r); c.recv(1)"
        with subprocess.Popen([sys.executable, "-c", client % path]) as child, server.accept()[0]:
            assert path in unix_peers([child.pid])
