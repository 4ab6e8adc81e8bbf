import itertools
import os
import random
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support", "environments")

from environments import (  # noqa: E402
    CACHE,
    cached_environment,
    node_modules,
    programs_of,
    rust_programs,
)
from preloading import Preloaded  # noqa: E402
from scripted import Scripted  # noqa: E402
from support import Project, require  # noqa: E402

from greenproof.engine.scheduler import Engine  # noqa: E402
from greenproof.engine.trial import find_faketime  # noqa: E402
from greenproof.engine.workspaces.bubblewrap import sandbox_problem  # noqa: E402
from greenproof.measure import workbench  # noqa: E402

_OLDEST_PYTEST = """
    pytest==6.1.0 attrs==23.2.0 iniconfig==2.0.0 packaging==24.0 pluggy==0.13.1 py==1.11.0
    toml==0.10.2"""

# The same examples in every run, and no limit that a busy machine could break.
settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Also run the tests marked slow.")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[t for t in items if t.get_closest_marker("slow")])
        items[:] = [test for test in items if not test.get_closest_marker("slow")]


@pytest.fixture(scope="session")
def plain_environment():
    return cached_environment("pytest", "pytest")


@pytest.fixture(scope="session")
def plugins_environment():
    plugins = ("pytest-xdist", "pytest-rerunfailures", "pytest-randomly")
    return cached_environment("plugins", "pytest", *plugins)


@pytest.fixture(scope="session")
def hypothesis_environment():
    return cached_environment("hypothesis", "pytest", "hypothesis")


@pytest.fixture(scope="session")
def numpy_environment():
    return cached_environment("numpy", "pytest", "numpy")


@pytest.fixture
def project(tmp_path, plain_environment):
    """An empty folder, which the first `commit` makes a repository."""
    return Project(tmp_path.resolve(), plain_environment)


@pytest.fixture
def in_process(project, monkeypatch):
    """Give calls of the Python API the variables that the project's commands get."""
    for name in [*os.environ]:
        if name != "PYTEST_CURRENT_TEST":
            monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", str(project.temp))


@pytest.fixture
def scripted(project, in_process, monkeypatch):
    engine = Scripted(project)
    # A known flake is called worse by chance once in a thousand times.
    seeded = map(random.Random, itertools.count())
    monkeypatch.setattr(workbench, "random", SimpleNamespace(Random=seeded.__next__))
    monkeypatch.setattr(Engine, "_make", lambda self, trial, mode: engine.observe(self, trial))
    return engine


@pytest.fixture(scope="session")
def servers():
    """Two take turns, so that a call has another hash seed than the one whose evidence it reads."""
    with closing(Preloaded()) as one, closing(Preloaded()) as other:
        yield itertools.cycle((one, other))


@pytest.fixture
def preloaded(project, servers):
    """Spare `project.greenproof`, and the helpers built on it, the imports. One call at a time."""
    project.servers = servers


@pytest.fixture
def few_process_starts(project):
    """Under --warm, fork after 3 fresh runs and not 60, and keep the experiments on forks short."""
    script = (
        "from greenproof.__main__ import main\n"
        "from greenproof.measure import attribution, counting\n"
        "assert counting.PROCESS_STARTS and attribution._LONG_SECONDS\n"
        "counting.PROCESS_STARTS, attribution._LONG_SECONDS = 3, 0\n"
        "raise SystemExit(main())"
    )
    project.program = [sys.executable, "-c", script]


@pytest.fixture
def sandbox():
    require(not sandbox_problem(), f"there is no sandbox: {sandbox_problem()}")


@pytest.fixture
def faketime():
    require(find_faketime(), "libfaketime is not installed")


@pytest.fixture(params=["copy", "sandbox"])
def isolation(request):
    """Runs the test in each kind of workspace. Pass it to --isolation."""
    if request.param == "sandbox":
        request.getfixturevalue("sandbox")
    return request.param


@pytest.fixture
def release():
    """Of the toolchains below. A test under `on_both_releases` also gets "oldest"."""
    return "current"


@pytest.fixture
def python(project, release):
    """Python and pytest. Without this, a project has the Python that runs these tests."""
    wanted = _OLDEST_PYTEST.split() if release == "oldest" else ["pytest"]
    program, pinned = programs_of("python", release) / "python", release != "oldest"
    project.activate(cached_environment(release, *wanted, pinned=pinned, python=program))


@pytest.fixture
def cargo(project, release):
    """The files that make the project a crate. rustup's toolchains stay in the real home."""
    project.put_on_path(rust_programs(release))
    for name, folder in (("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")):
        project.env[name] = os.environ.get(name, str(Path.home() / folder))
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
    return {"Cargo.toml": manifest, ".gitignore": "target\n"}


@pytest.fixture
def node(project, release):
    # Beside the project, where Node finds it from the original path and from a copy alike.
    for folder in (project.root.parent, project.temp):
        (folder / "node_modules").symlink_to(node_modules(release))
    project.env["NPM_CONFIG_UPDATE_NOTIFIER"] = "false"
    project.put_on_path(programs_of("nodejs", release))
    project.put_on_path(node_modules(release) / ".bin")


@pytest.fixture
def go(project, release):
    project.put_on_path(programs_of("go-nocgo", release))
    (cache := CACHE / "go-build").mkdir(exist_ok=True)
    # The race detector needs cgo.
    project.env |= {"GOCACHE": str(cache), "GOFLAGS": "-vet=off", "CGO_ENABLED": "1", "CC": "gcc"}
    project.write({"go.mod": "module example.com/shop\ngo 1.19"})
