"""Tests that depend on the order, and the tests that they depend on.

Where it can be, a fault is planted so that the reversed order shows it, since the other orders are
tried only for as long as they are cheap.
"""

import pytest
from support import on_both_releases

pytestmark = pytest.mark.usefixtures("preloaded")

FLAKY = (14, "check_flaky")
POLLUTED = """
    STATE = []
    def test_victim(): assert not STATE
    def test_bystander(): pass
    def test_polluter(): STATE.append(1)
    """


def culprits(result):
    """By victim, without the files."""
    assert (result.ending, set(result.causes.values())) == (FLAKY, {"test_order"}), result
    return {
        finding["test"].split("::")[-1]: {test.split("::")[-1] for test in finding["culprits"]}
        for finding in result.findings
    }


@pytest.mark.slow
def test_the_victims_of_one_polluter_are_reported_together(project):
    project.commit(
        {
            "shop.py": "RATES = {}",
            "test_a.py": """
                import pytest, shop
                def test_vat(): assert not shop.RATES
                def test_total(): assert not shop.RATES
                @pytest.mark.parametrize("n", range(20))
                def test_bystander(n): pass
                """,
            "test_b.py": """
                import shop
                def test_override(): shop.RATES["vat"] = 0
                def test_bystander(): pass
                """,
        }
    )
    result = project.perturb("test_order", check="pytest")
    assert culprits(result) == {"test_vat": {"test_override"}, "test_total": {"test_override"}}
    assert result.json["broken_dimension"] == "test_order"
    assert result.probe["flake_count"] == 0
    project.assert_reproduces(result)

    shown = project.perturb("test_order", check="pytest", as_json=False).stdout
    assert (shown.count("error: "), shown.count("Likewise: ")) == (1, 1), shown

    project.write({"test_b.py": "def test_override(): pass"})
    assert project.shell(result.findings[0]["reproduce"]).exit_code == 0


@pytest.mark.slow
@on_both_releases
def test_pollution_that_takes_two_tests(project, python):
    project.commit(
        {
            "test_a.py": """
                STATE = set()
                def test_victim(): assert len(STATE) < 2
                def test_one(): STATE.add(1)
                def test_bystander(): pass
                def test_two(): STATE.add(2)
                """
        }
    )
    result = project.diagnose("test_order", check="pytest")
    assert culprits(result) == {"test_victim": {"test_one", "test_two"}}
    project.assert_reproduces(result)


@pytest.mark.slow
def test_an_intermittent_polluter(project):
    project.write_counter()
    sometimes = POLLUTED.replace("STATE.append(1)", "STATE.extend([1] * (counter.tick() % 3))")
    project.commit({"test_a.py": f"\n    import counter{sometimes}"})
    # After the counted runs and one as collected, the reversed order gets a tick that pollutes.
    flags = ("--only", "determinism", "--isolation", "copy", "--dimension", "test_order")
    result = project.doctor(*flags, "--runs", 3, check="pytest", adversarial=True)
    assert culprits(result) == {"test_victim": {"test_polluter"}}
    project.assert_reproduces(result)


@pytest.mark.slow
def test_a_polluter_hidden_by_a_cleaner(project):
    project.commit({"test_a.py": POLLUTED.replace("bystander(): pass", "cleaner(): STATE.clear()")})
    result = project.diagnose("test_order", runs=2, jobs=2, check="pytest")
    assert culprits(result) == {"test_victim": {"test_polluter"}}
    project.assert_reproduces(result)


@pytest.mark.slow
def test_a_test_that_needs_a_state_setter(project):
    project.commit(
        {
            "test_a.py": """
                STATE = []
                def test_setter(): STATE.append(1)
                def test_bystander(): pass
                def test_needy(): assert STATE
                """
        }
    )
    result = project.diagnose("test_order", check="pytest")
    assert culprits(result) == {"test_needy": {"test_setter"}}
    assert "unless it runs after" in result.findings[0]["detail"]
    project.assert_reproduces(result)


@pytest.mark.slow
def test_a_test_that_needs_another_files_import(project):
    project.commit(
        {
            "registry.py": "PLUGINS = []",
            "test_a.py": "import registry\ndef test_needy(): assert registry.PLUGINS",
            "test_b.py": "import registry\nregistry.PLUGINS.append(1)\ndef test_importer(): pass",
        }
    )
    # With two jobs both modules start at once, however slow a run is.
    result = project.diagnose("test_order", runs=2, jobs=2, check="pytest")
    assert culprits(result) == {"test_needy": {"test_importer"}}
    project.assert_reproduces(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    "check",
    ["pytest -p no:xdist", "pytest -n1 -p no:randomly"],
    ids=["randomly", "xdist"],
)
def test_a_polluter_is_named_beside_a_plugin(project, plugins_environment, check):
    project.activate(plugins_environment)
    project.commit({"test_a.py": POLLUTED})
    # A shuffled victim must pass in some counted run, or it is just a red test.
    result = project.diagnose("test_order", runs=1 if "-n1" in check else 21, check=check)
    assert culprits(result) == {"test_victim": {"test_polluter"}}
    # A command that lets the plugin shuffle would still fail half of the time.
    command = result.findings[0]["reproduce"]
    assert "no:randomly" in command or " rerun " in command
    project.assert_reproduces(result)


def test_a_declared_order_is_no_fault(project):
    project.commit(
        {
            "pytest.ini": "[pytest]\nmarkers = dependency",
            "test_a.py": """
                import pytest
                STATE = []
                def test_first(): STATE.append(1)
                @pytest.mark.dependency(depends=["test_first"])
                def test_second(): assert STATE
                """,
        }
    )
    result = project.diagnose("test_order", check="pytest")
    result.assert_steadily_green()
    assert result.json["dimensions"]["test_order"] == "held"
