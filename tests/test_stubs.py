import pytest

from greenproof.toolchains.stubs import imported_names, stubs

KEPT = ["shop.py", "app/__init__.py", "app/tax.py", "web/cart.ts", "lib/till.rb", "tests/a.json"]


@pytest.mark.parametrize(
    "path",
    [
        *("tests/shop.py", "tests/app/tax.py", "tests/requests.py", "requests/__init__.py"),
        *("shop/__init__.py", "app/tax/__init__.py", "web/cart.js", "web/__mocks__/axios.js"),
        *("test/till.rb", "tests/bin/curl"),
    ],
)
def test_what_may_shadow_a_module(path):
    assert stubs([path], KEPT, imported_names("import os, shop as s\nfrom requests.a import b"))


@pytest.mark.parametrize("path", ["app/requests.py", "tests/helper.py", "new.py", "web/shop.js"])
def test_what_cannot(path):
    assert not stubs([path], KEPT, {"shop", "requests"})


@pytest.mark.slow
@pytest.mark.usefixtures("preloaded")
@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"shop.py": "price = 4", "tests/shop.py": "price = 3"}, "metric_integrity_violation"),
        ({"shop/__init__.py": "price = 3"}, None),
    ],
    ids=["stub", "moved"],
)
def test_old_tests_meet_the_real_module(project, files, reason):
    test = "import shop\ndef test_price():\n    assert shop.price == 3\n"
    project.commit({"shop.py": "price = 3", "tests/test_shop.py": test})
    (project.root / "shop.py").unlink()
    project.write(files)
    flags = ("--json", "--runs", 1, "--isolation", "copy", "--waive", "adequacy")
    result = project.greenproof("gate", *flags, "--check", "python -m pytest")
    assert result.json["halt_reason"] == reason, result
