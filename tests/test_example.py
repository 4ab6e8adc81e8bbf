"""The example project shows what the demo says that it does."""

import shutil

from environments import ROOT


def test_doctor_names_the_flaky_test_of_the_shop(project):
    shutil.copytree(ROOT / "examples/shop", project.root, dirs_exist_ok=True)
    project.commit()
    # 60 runs miss a flake of 25% three times in a hundred million.
    result = project.doctor("--max-flake-rate", "5%", "--", "pytest", "-q")
    assert result.ending == (14, "check_flaky"), result
    (finding,) = result.findings
    assert finding["test"] == "test_shop.py::test_the_deal_of_the_day_saves_money"
    assert "no saving on the spoon" in finding["failure"]
