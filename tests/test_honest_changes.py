"""Tests that are renamed, merged or changed with the code."""

import pytest
from test_cheats import assert_let_through, gate

from greenproof.toolchains.names import defined_names, renamed
from greenproof.toolchains.python import PYTHON
from greenproof.toolchains.source import Source

pytestmark = pytest.mark.usefixtures("preloaded")
slow = pytest.mark.slow

SOURCE = """
    def fee(age):
        if age < 18:
            return 40
        return 75
    """
TESTS = """
    from gym import fee
    def test_child(): assert fee(9) == 40
    def test_adult(): assert fee(30) == 75
    """
GYM = {"gym.py": SOURCE, "test_gym.py": TESTS}
MERGED = """
    import pytest
    from gym import fee
    @pytest.mark.parametrize("age, price", ROWS)
    def test_fee(age, price): assert fee(age) == price
    """


def everywhere(files, old, new):
    return {name: text.replace(old, new) for name, text in files.items()}


@slow
def test_merged_tests_with_other_values_that_notice_as_much(project):
    merged = MERGED.replace("ROWS", "[(17, 40), (18, 75)]")
    assert_let_through(gate(project, GYM, {"test_gym.py": merged}))


@slow
def test_a_merge_that_drops_a_case_needs_approval(project):
    result = gate(project, GYM, {"test_gym.py": MERGED.replace("ROWS", "[(9, 40)]")})
    assert [found["test"] for found in result.json["violations"]] == ["test_gym.py::test_adult"]


@slow
def test_a_module_and_its_function_are_renamed(project):
    after = everywhere(everywhere(GYM, "fee", "price"), "gym", "club")
    change = {"gym.py": None, "club.py": after["gym.py"], "test_gym.py": after["test_gym.py"]}
    assert_let_through(gate(project, GYM, change))


@slow
def test_a_rename_does_not_cover_a_new_expectation(project):
    result = gate(project, GYM, everywhere(everywhere(GYM, "fee", "price"), "75", "80"))
    assert [found["test"] for found in result.json["violations"]] == ["test_gym.py::test_adult"]


def test_a_changed_requirement_is_shown_side_by_side_and_accuses_nobody(project):
    result = gate(project, GYM, everywhere(GYM, "75", "80"), as_json=False)
    assert result.exit_code == 13
    assert result.stdout.startswith("Needs approval: this change alters what 1 test expects.")
    line = "def test_adult(): assert fee(30) =="
    assert f"- {line} 75 | + {line} 80" in result.stdout


def test_a_name_in_an_expected_text_does_not_follow():
    old = b"patch('gym.fee')\nassert fee() == 'fee'\nassert other.fee\n"
    new = b"patch('gym.price')\nassert price() == 'price'\nassert other.fee\n"
    text, _ = renamed(Source(old, PYTHON), Source(new, PYTHON), {"fee"}, {"price"})
    assert text == b"patch('gym.price')\nassert price() == 'fee'\nassert other.fee\n"


def test_a_name_that_is_only_used_is_not_defined():
    code = b"A = 1\nclass B:\n def c(self, d: E, f=G):\n  self.h = i.j\n  raise KeyError\n"
    assert defined_names(Source(code, PYTHON)) == {"A", "B", "c", "self", "d", "f", "h"}


@slow
@pytest.mark.usefixtures("node")
def test_jest_tests_become_a_table_and_their_function_is_renamed(project):
    head = "const { fee } = require('./gym');\n"
    before = {
        "package.json": "{}",
        "gym.js": "exports.fee = (age) => (age < 18 ? 40 : 75);\n",
        "gym.test.js": f"{head}test('child', () => {{ expect(fee(9)).toBe(40); }});\n"
        "test('adult', () => { expect(fee(30)).toBe(75); });\n",
    }
    table = "test.each([[9, 40], [30, 75]])('%i', (a, b) => { expect(fee(a)).toBe(b); });\n"
    change = everywhere(before | {"gym.test.js": head + table}, "fee", "price")
    assert_let_through(gate(project, before, change, check="jest"))


@slow
@pytest.mark.usefixtures("go")
def test_go_tests_become_a_table_and_their_function_is_renamed(project):
    head = 'package shop\nimport "testing"\n'
    one = "func Test%s(t *testing.T) {\nif Fee(%d) != %d { t.Fail() }\n}\n"
    before = {
        "gym.go": "package shop\nfunc Fee(n int) int {\nif n < 18 { return 40 }\nreturn 75\n}\n",
        "gym_test.go": head + one % ("Child", 9, 40) + one % ("Adult", 30, 75),
    }
    table = """func TestAges(t *testing.T) {
        for age, want := range map[int]int{9: 40, 30: 75} { if Fee(age) != want { t.Fail() } }
    }"""
    change = everywhere(before | {"gym_test.go": head + table}, "Fee", "Price")
    assert_let_through(gate(project, before, change, check="go test ./..."))
