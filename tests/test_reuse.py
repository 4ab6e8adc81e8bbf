"""What the hook keeps from one stop to the next never changes its answer."""

import json
import random

import pytest

from greenproof.toolchains.known import language_of
from greenproof.toolchains.pragmas import without_remarks
from greenproof.toolchains.source import Source


def is_same_code(name, old, new):
    one, other = (without_remarks(Source(text.encode(), language_of(name))) for text in (old, new))
    return one == other


@pytest.mark.parametrize(
    ("name", "old", "new", "is_same"),
    [
        ("a.py", "x = 1\n", "# Why.\nx = 1  # So.\n\n# End\n", True),
        ("a.py", "x = 1\r\ny = 2\r\n", "x = 1\r\n# Why.\r\ny = 2 # So.\r\n", True),
        ("a.rs", "fn f() {\n    g()\n}", "fn f() {\n    // Why.\n    g()\n}", True),
        ("a.py", "x = 1\n", "x = 1  # type: ignore\n", False),
        ("a.py", "x = 1\n", "x = 1  # Why. # pragma: no cover\n", False),
        ("a.py", "x = 1\n", "# coding: latin-1\nx = 1\n", False),
        ("a.py", "x = '''\n'''", "x = '''\n# Why.\n'''", False),
        ("a.rs", "fn f() {}", "/// assert!(false)\nfn f() {}", False),
        ("a.go", "package a", "//go:build never\npackage a", False),
        ("a.ts", "f()", "// @ts-nocheck\nf()", False),
    ],
)
def test_only_comments_for_people_are_left_out(name, old, new, is_same):
    assert is_same_code(name, old, new) is is_same


SHOP = "def total(a, b):\n    return {}\n"
TEST = """
import helper, os, shop
def test_total(strict):
    got = shop.total(1, 2)
    if strict and open("strict.txt").read() and open("local.env").read() and os.environ["STRICT"]:
        helper.check(got, 3)
"""
FIXTURE = "import pytest\n@pytest.fixture\ndef strict(pytestconfig):\n    return {}\n"
# Each as it is, and such that the test passes whatever `total` returns.
DEPENDENCIES = {
    "helper.py": ("def check(a, b):\n    assert a == b\n", "def check(a, b):\n    assert b == b\n"),
    "conftest.py": tuple(map(FIXTURE.format, ("not pytestconfig.option.verbose", "False"))),
    "pytest.ini": ("[pytest]\n", "[pytest]\naddopts = -v\n"),
    "strict.txt": ("yes", ""),
    "local.env": ("yes", ""),
    "STRICT": ("yes", ""),
}


def stop(project, *flags):
    """Whether the agent is sent back, and how often the check ran at the project's own path."""
    (runs := project.outside / "runs").write_text("")
    check = f"echo >>{runs}; pytest"
    event = json.dumps({"cwd": str(project.root), "session_id": str(random.random())})
    words = ("hook", "claude-stop", "--check", check, "--runs", 2, "--jobs", 1, *flags)
    (path := project.outside / "event").write_text(event)
    with path.open() as stdin:
        return json.loads(project.greenproof(*words, stdin=stdin).stdout or "{}"), len(
            runs.read_text()
        )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_between_comments_an_edit_to_anything_else_is_judged_as_under_fresh(project, seed):
    def put(name, is_lax):
        if name.isupper():
            project.env[name] = DEPENDENCIES[name][is_lax]
        else:
            (project.root / name).write_text(DEPENDENCIES[name][is_lax])

    for name in DEPENDENCIES:
        put(name, False)
    project.commit({"shop.py": SHOP.format("a + b"), "test_shop.py": TEST, ".gitignore": "*.env"})
    chance, names = random.Random(seed), sorted(DEPENDENCIES)

    def comment():
        lines = SHOP.format("b + a").splitlines()
        lines.insert(chance.randrange(3), f"# Note {chance.random()}.")
        project.write({"shop.py": "\n".join(lines)})

    for name in chance.sample(names[seed::2], 3):
        comment()
        assert stop(project)[0] == {}
        comment()
        assert stop(project) == ({}, 1)
        put(name, True)
        comment()
        answer = stop(project)[0]
        assert "notices" in answer["reason"], name
        assert answer["decision"] == stop(project, "--fresh")[0]["decision"]
        put(name, False)


@pytest.mark.slow
def test_kept_bytecode_hides_no_edit_of_the_same_size_and_time(project):
    test = "import shop\ndef test_total(): assert shop.total(1, 2) == 3\n"
    project.commit({"shop.py": SHOP.format("a + b"), "test_shop.py": test})
    project.write({"shop.py": SHOP.format("b + a")})
    assert stop(project)[0] == {} and any((project.root / ".greenproof/compiled").iterdir())
    project.shell(
        "cp -p test_shop.py old; sed -i.old s/3/4/ test_shop.py; touch -r old test_shop.py"
    )
    project.shell("rm *old")
    assert "assert 3 == 4" in stop(project)[0]["reason"]
