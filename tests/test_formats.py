"""What earlier versions stored must still open. Add a fixture for each new format version."""

import shutil

import pytest
from environments import ROOT

pytestmark = pytest.mark.usefixtures("preloaded")


@pytest.fixture(autouse=True)
def _stored(project):
    shutil.copytree(ROOT / "tests/samples/state", project.root / ".greenproof")


def test_a_record_and_its_pin_of_format_1(project):
    (freeze,) = project.greenproof("freeze", "list", "--json").json["freezes"]
    assert freeze["state"] in ("valid", "expired")
    assert (freeze["scope"], freeze["test"]) == ("patch", "coin")


def test_a_receipt_and_its_trees_of_format_1(project):
    assert project.greenproof("report").stdout.startswith("Converged")
    assert project.greenproof("replay", "--json").json["verified"]
