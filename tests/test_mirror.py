"""A kept copy must be as new after any run, or one run would decide the next."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from greenproof.engine.workspaces.mirror import Mirror

paths = st.sampled_from(["a", "d", "d/b", "d/e", "d/e/c", "empty", "empty/new", "link", "new"])
HARMS = [
    "echo x >{0}",
    "rm -rf {0}",
    "rm -rf {0}; mkdir {0}",
    "mv {0} {1}",
    "chmod 500 {0}",
    "rm -rf {0}; ln -s $SAFE {0}",
    # The same size and time as before.
    "cp -p {0} $SAFE.time && echo y >{0} && touch -r $SAFE.time {0}",
]
harms = st.builds(str.format, st.sampled_from(HARMS), paths, paths)


def contents(folder):
    return {
        path.relative_to(folder): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }


@contextmanager
def mirrored(parent):
    base = Path(tempfile.mkdtemp(dir=parent))
    source, copy = base / "source", base / "copy"
    for folder in (source / "d/e", source / "empty", base / "safe"):
        folder.mkdir(parents=True)
    for name in ("a", "d/b", "d/e/c", "module.py"):
        (source / name).write_text("1\n")
    (source / "link").symlink_to("a")
    with closing(Mirror(source, copy, stand_ins={}, keep_bytecode=True)) as mirror:
        yield mirror, source, copy


def harm(copy, commands):
    env = {"PATH": os.environ["PATH"], "SAFE": str(copy.parent / "safe")}
    subprocess.run(["/bin/sh", "-c", "\n".join(commands)], cwd=copy, env=env, capture_output=True)


@pytest.mark.slow
@given(st.lists(st.lists(harms, max_size=4), min_size=1, max_size=3))
# The new folder may get the inode number of the old one.
@example([["rmdir empty; mkdir empty"], ["echo x >empty/new"]])
@example([["rm -r d; mkdir d"], ["echo x >d/b"]])
def test_restore_undoes_any_run_and_nothing_outside(tmp_path, runs):
    with mirrored(tmp_path) as (mirror, source, copy):
        original = contents(source)
        for commands in runs:
            harm(copy, commands)
            outside = contents(copy.parent / "safe")
            mirror.restore()
            assert contents(copy) == contents(source) == original
            assert contents(copy.parent / "safe") == outside
            assert mirror.changes() == []


def test_changes_are_named_and_may_be_kept(tmp_path):
    with mirrored(tmp_path) as (mirror, _, copy):
        harm(copy, ["echo x >a", "rm -r d/e", "mkdir -p new/deep"])
        assert mirror.changes() == ["a", "d/e", "new"]
        mirror.restore(keep={"new"})
        assert mirror.changes() == ["new"]


def test_a_copy_that_was_removed_whole_comes_back(tmp_path):
    with mirrored(tmp_path) as (mirror, source, copy):
        shutil.rmtree(copy)
        mirror.restore()
        assert contents(copy) == contents(source)


@pytest.mark.parametrize(("edit", "kept"), [(":", True), ("echo 2 >module.py", False)])
def test_bytecode_is_kept_only_while_its_source_is_unchanged(tmp_path, edit, kept):
    with mirrored(tmp_path) as (mirror, _, copy):
        harm(copy, ["mkdir __pycache__", ": >__pycache__/module.cpython-311.pyc", edit])
        mirror.restore()
        assert (copy / "__pycache__/module.cpython-311.pyc").exists() == kept
