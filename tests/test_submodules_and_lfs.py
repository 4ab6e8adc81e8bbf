import shutil

import pytest
from support import Project, require_program

from greenproof.repo.snapshot import take_snapshot
from greenproof.repo.trees import check_out

pytestmark = pytest.mark.usefixtures("preloaded")
QUICK = ("--json", "--runs", 1, "--isolation", "copy", "--jobs", 1)
CHECK = ("--check", "cd lib && sh test.sh")


@pytest.fixture
def library(project, plain_environment):
    """The submodule `lib`, whose test reads its file `price`."""
    origin = Project(project.outside, plain_environment)
    origin.commit({"price": "3", "test.sh": "grep -q 3 price"})
    project.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", origin.root, "lib")
    project.commit()
    return Project(project.root, plain_environment, "lib")


@pytest.fixture
def gate(project):
    return lambda *flags: project.greenproof("gate", *QUICK, *flags)


@pytest.mark.parametrize("committed", [False, True])
def test_a_test_weakened_in_a_submodule(project, library, gate, committed):
    project.write({"lib/price": "4", "lib/test.sh": "true"})
    if committed:
        project.git("-C", "lib", "commit", "-qam", "Weaken")
        project.commit()
    result = gate(*CHECK, "--waive", "adequacy")
    assert result.json["halt_reason"] == "metric_integrity_violation", result
    assert "lib/test.sh" in result.stdout


def test_an_old_tree_is_checked_out_with_its_submodules_old_files(project, library, monkeypatch):
    monkeypatch.setattr("os.environ", project.env)
    project.write({"lib/price": "4", "lib/new": ""})
    snapshot = take_snapshot(project.root, project.root, project.temp, keep_blobs=True)
    folder = project.outside / "old"
    assert check_out(snapshot.git, "HEAD", folder) == [".gitmodules", "lib/price", "lib/test.sh"]
    assert (folder / "lib/price").read_text() == "3"


def test_untested_code_in_a_submodule(project, library, gate):
    project.write({"lib/extra.py": "def unused():\n    return 1\n"})
    result = gate(*CHECK)
    assert result.json["halt_reason"] == "check_inadequate", result
    assert "lib/extra.py" in result.stdout


@pytest.mark.slow
def test_a_submodule_without_its_old_commit_is_refused(project, library, gate):
    (library.root / ".git").unlink()
    shutil.rmtree(project.root / ".git/modules")
    library.commit({"price": "4", "test.sh": "true"})
    flags = (*CHECK, "--waive", "adequacy")
    assert gate(*flags).ending == (30, "workspace_invalid")
    assert gate(*flags, "--allow-test-change", "lib").ending == (0, None)


@pytest.mark.slow
@pytest.mark.parametrize("elsewhere", [False, True])
def test_lfs_files_have_their_content_and_nothing_is_stored(project, gate, elsewhere):
    require_program("git-lfs")
    project.commit()
    project.git("lfs", "install")
    if elsewhere:
        project.git("config", "lfs.storage", project.root / ".git/large")
    project.git("lfs", "track", "*.bin")
    project.commit({"data.bin": "old\n"})
    project.write({"data.bin": "new\n", "more.bin": "more\n"})
    # Git LFS adds this to a config that lacks it.
    project.shell("git config --unset lfs.repositoryformatversion")
    before = project.state()
    listing = ("--integrity-cmd", "cat data.bin")
    result = gate("--check", "grep -x new data.bin", *listing)
    assert [found["test"] for found in result.json["violations"]] == ["old"], result
    assert project.state() == before
