import pytest
from environments import cached_environment, layered_environment, site_packages
from support import on_both_releases, require_program

pytestmark = pytest.mark.usefixtures("preloaded")

INADEQUATE = (15, "check_inadequate")
SHOP = "def total(price, count):\n    return price * count\n"
TEST = "import shop\n\ndef test_total():\n    assert shop.total(3, 4) == 12\n"
DISCOUNT = (
    "\n\ndef discount(price):\n    if price > 100:\n        return price - 10\n    return price\n"
)
CALLS = "\ndef test_discount():\n    shop.discount(200)\n    shop.discount(50)\n"
ASSERTS = "\ndef test_discount():\n    assert [shop.discount(n) for n in (200, 50)] == [190, 50]\n"


def judge(project, *flags, check="python -m pytest -q", isolation="copy"):
    return project.doctor("--only", "adequacy", "--isolation", isolation, *flags, check=check)


def places(result, key):
    return [(entry["path"], entry["line"]) for entry in result.json["adequacy"][key]]


@pytest.fixture
def shop(project):
    project.commit({"shop.py": SHOP, "test_shop.py": TEST})
    return project


@pytest.fixture
def editable(project, plain_environment):
    """A src layout that the check reaches only through a .pth file."""
    environment = layered_environment(project.outside / "venv", plain_environment)
    (site_packages(environment) / "shop.pth").write_text(f"{project.root}/src\n")
    project.activate(environment)
    project.commit({"src/shop.py": SHOP, "tests/test_shop.py": TEST})
    return project


@pytest.mark.slow
def test_an_untested_function(editable, isolation):
    editable.write({"src/shop.py": SHOP + DISCOUNT})
    result = judge(editable, isolation=isolation)
    assert result.ending == INADEQUATE, result
    assert places(result, "uncovered") == [("src/shop.py", line) for line in (6, 7, 8)]


@pytest.mark.slow
def test_a_test_that_asserts_nothing(editable):
    editable.write({"src/shop.py": SHOP + DISCOUNT, "tests/test_shop.py": TEST + CALLS})
    result = judge(editable)
    assert result.ending == INADEQUATE, result
    assert (result.json["adequacy"]["killed"], places(result, "uncovered")) == (0, [])
    survivors = [(s["path"], s["line"], s["change"]) for s in result.json["adequacy"]["survivors"]]
    assert ("src/shop.py", 7, "- -> +") in survivors


@pytest.mark.slow
def test_a_well_tested_change_kills_mutants_of_the_same_size(editable, isolation):
    editable.write({"src/shop.py": SHOP + DISCOUNT, "tests/test_shop.py": TEST + ASSERTS})
    before = editable.state()
    result = judge(editable, isolation=isolation)
    assert result.gates["adequacy"] == "pass", result
    assert [s["change"] for s in result.json["adequacy"]["survivors"]] == ["100 -> 101"]
    assert (result.json["adequacy"]["killed"], result.json["adequacy"]["mutants"]) == (4, 5)
    assert editable.state() == before


@pytest.mark.slow
def test_a_minimum_score_counts_every_survivor(shop):
    shop.write({"shop.py": SHOP + DISCOUNT, "test_shop.py": TEST + ASSERTS})
    assert judge(shop, "--min-mutation-score", "100%").ending == INADEQUATE


def test_a_check_of_true(shop):
    shop.write({"shop.py": SHOP + DISCOUNT})
    result = judge(shop, check="true")
    assert result.ending == INADEQUATE, result
    assert len(places(result, "uncovered")) == result.json["adequacy"]["changed_lines"] == 4


def test_comments_renames_and_deletions_need_no_test(project):
    project.commit({"old.py": SHOP + DISCOUNT, "gone.py": "X = 1\n", "less.py": SHOP + "Y = 2\n"})
    project.git("mv", "old.py", "new.py")
    project.git("rm", "-q", "gone.py")
    commented = SHOP.replace("count\n", "count  # In cents.\n").replace(
        ":\n", ':\n    """Sum."""\n'
    )
    project.write({"new.py": "# Prices.\n" + commented + DISCOUNT, "less.py": SHOP, "README": "Hi"})
    result = judge(project, check="true")
    assert result.gates["adequacy"] == "pass", result
    assert result.json["adequacy"]["changed_lines"] == 0


@pytest.mark.slow
def test_only_a_pragma_that_was_there_before_exempts(project):
    old = "def debug():  # pragma: no cover\n    return {}\n"
    project.commit({"shop.py": SHOP + old.format(1), "test_shop.py": TEST})
    project.write(
        {"shop.py": SHOP + old.format(2) + "def new():  # pragma: no cover\n    return 3\n"}
    )
    assert places(judge(project), "uncovered") == [("shop.py", 6)]


@pytest.mark.slow
def test_a_crash_in_a_test_that_checks_nothing_is_no_kill(shop):
    guard = "def share(n):\n    if n == 0:\n        return 1 // n\n    return n\n"
    calls = "def test_share():\n    shop.share(2)\n"
    shop.commit({"shop.py": SHOP + guard.replace("n == 0", "not n")})
    shop.write({"shop.py": SHOP + guard, "test_shop.py": TEST + calls})
    assert judge(shop).ending == INADEQUATE


@pytest.mark.slow
def test_a_mutant_that_hangs_is_counted_apart(shop):
    loop = "def drain(n):\n    while n > 0:\n        n -= 1\n    return n\n"
    shop.write(
        {
            "shop.py": SHOP + loop,
            "test_shop.py": TEST + "def test_drain():\n    assert shop.drain(3) == 0\n",
        }
    )
    adequacy = judge(shop, isolation="auto").json["adequacy"]
    assert (adequacy["timed_out"], adequacy["killed"], adequacy["survivors"]) == (1, 4, [])


@pytest.mark.slow
def test_lines_that_run_in_child_processes_are_covered(shop):
    test = """
        import multiprocessing, subprocess, sys
        import shop

        def test_in_a_subprocess():
            code = "import shop; print(shop.discount(200))"
            assert subprocess.check_output([sys.executable, "-c", code]) == b"190\\n"

        def test_in_a_fork():
            child = multiprocessing.get_context("fork").Process(target=shop.discount, args=[5])
            child.start()
            child.join()
        """
    shop.write({"shop.py": SHOP + DISCOUNT, "test_shop.py": test})
    assert judge(shop, isolation="auto").gates["adequacy"] == "pass"


@pytest.mark.slow
@pytest.mark.parametrize("check", ["python -m pytest --cov=shop -n1", "coverage run -m pytest"])
def test_beside_the_projects_own_coverage(shop, check):
    shop.activate(cached_environment("coverage", "pytest", "pytest-cov", "pytest-xdist"))
    # Little to mutate, as each mutant costs a run.
    shop.write({"shop.py": SHOP + "def used():\n    import os\ndef unused():\n    import sys\n"})
    shop.write({"test_shop.py": TEST + "def test_it():\n    shop.used()\n"})
    assert places(judge(shop, check=check), "uncovered") == [("shop.py", 6)]


def test_the_change_is_the_branch_when_all_is_committed(shop):
    assert judge(shop, check="true").gates["adequacy"] == "skipped"
    shop.git("switch", "-qc", "feature")
    shop.commit({"shop.py": SHOP + DISCOUNT})
    assert judge(shop, check="true").ending == INADEQUATE
    assert judge(shop, "--base", "HEAD", check="true").gates["adequacy"] == "pass"
    assert judge(shop, "--base", "mian", check="true").ending == (2, "usage_error")


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("sed -i.old s/red/RED/ colours && rm colours.old", (0, None)),
        ("sed -i.old s/blue/BLUE/ colours && rm colours.old", INADEQUATE),
        ("sed -i.old s/pink/PINK/ colours && rm colours.old", (40, "execution_failure")),
    ],
)
def test_the_users_own_mutant(project, command, ending):
    project.commit({"colours": "red blue\n"})
    assert (
        judge(project, "--mutate-cmd", command, check="grep red colours", isolation="auto").ending
        == ending
    )
    assert (project.root / "colours").read_text() == "red blue\n"


@pytest.mark.slow
def test_the_report_shows_the_diff_with_its_faults_in_place(shop):
    shop.write(
        {
            "shop.py": SHOP + DISCOUNT,
            "test_shop.py": TEST + "def test_it():\n    shop.discount(200)\n",
        }
    )
    result = shop.doctor("--only", "adequacy", check="python -m pytest", as_json=False)
    assert "7 +         return price - 10\n         ^ no test notices - -> +\n" in result.stdout
    assert "8 +     return price  <- never runs\n" in result.stdout


@pytest.mark.parametrize(
    ("expected", "ending"), [("assert.equal({}, 12)", (0, None)), ("{}", INADEQUATE)]
)
def test_javascript_with_lcov(project, expected, ending):
    require_program("node")
    project.commit({"README": ""})
    call = expected.format("require('./shop').total(3, 4)")
    project.write(
        {
            "shop.js": "exports.total = (price, count) => {\n  return price * count\n}\n",
            "shop.test.js": f"const assert = require('assert')\n{call}\n",
        }
    )
    check = r"printf 'SF:shop.js\nDA:1,1\nDA:2,1\nend_of_record\n' >lcov.info; node shop.test.js"
    result = judge(project, "--coverage-file", "lcov.info", check=check, isolation="auto")
    assert result.ending == ending, result
    assert result.gates["adequacy"] != "skipped"


@pytest.mark.slow
@on_both_releases
def test_a_rust_mutant_that_does_not_compile_is_no_kill(project, cargo):
    project.commit(cargo)
    source = """
        pub fn join(a: String, b: &str, n: i32) -> (String, i32) {
            (a + b, n * n)
        }

        #[test]
        fn calls() { join(String::new(), "b", 1 + 1); }
        """
    project.write({"src/lib.rs": source})
    result = judge(project, check="cargo test --offline --lib", isolation="auto")
    adequacy = result.json["adequacy"]
    assert result.ending == INADEQUATE, result
    assert (adequacy["invalid"], adequacy["killed"], adequacy["mutants"]) == (1, 0, 2)


@pytest.mark.slow
def test_a_check_that_swallows_its_exit_code_kills_nothing(shop):
    shop.write({"shop.py": SHOP.replace("price * count", "count * price")})
    assert judge(shop, check="python -m pytest -q || true").ending == INADEQUATE


def test_a_comment_in_a_language_without_a_table_needs_no_test(project):
    project.commit({"release.sh": "# Old.\necho 1\n"})
    project.write({"release.sh": "# New.\necho 1\n"})
    assert judge(project, check="true").gates["adequacy"] == "pass"


@pytest.mark.slow
def test_the_projects_own_report_cannot_hide_lines_behind_a_new_pragma(shop):
    shop.activate(cached_environment("coverage", "pytest", "pytest-cov", "pytest-xdist"))
    shop.write({"shop.py": SHOP + "def new():  # pragma: no cover\n    return\n"})
    check = "python -m pytest --cov=. --cov-report=xml"
    result = judge(shop, "--coverage-file", "coverage.xml", check=check)
    assert ("shop.py", 4) in places(result, "uncovered"), result


def test_half_a_coverage_file_from_a_killed_child_is_passed_over(shop):
    shop.write({"shop.py": SHOP + DISCOUNT})
    check = 'echo half >"$GREENPROOF_RUN/coverage.killed"; python -m pytest -q'
    assert places(judge(shop, check=check), "uncovered") == [("shop.py", n) for n in (6, 7, 8)]
