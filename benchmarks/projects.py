"""The suites that the benchmarks run, each in a git repository with an environment of its own."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(tempfile.gettempdir()) / "greenproof-benchmarks"
PYTEST = "pytest==9.2.0"
FLAKEFINDER = "pytest-flakefinder==1.1.0"
MUTMUT = "mutmut==3.10.0"
TOOLZ = "toolz==1.2.0"
TOOLZ_SHA256 = "9667a038e9d6ecba37995e26cb2f59ec6420b6ad8dd9677de59db9b956b08490"


def call(*argv, cwd=None):
    subprocess.run(list(map(str, argv)), cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def environment(*requirements):
    """Variables that put a venv with only `requirements` first, and allow bytecode."""
    venv = CACHE / hashlib.sha256(repr(requirements).encode()).hexdigest()[:8]
    if not (venv / "ready").exists():
        call(sys.executable, "-m", "venv", "--clear", venv)
        call(venv / "bin/pip", "install", "--quiet", *requirements)
        (venv / "ready").touch()
    unwanted = ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "PYTHONPATH")
    env = {name: value for name, value in os.environ.items() if name not in unwanted}
    return env | {"PATH": f"{venv / 'bin'}:{env['PATH']}"}


def repository(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    call("git", "init", "-q", folder)
    call("git", "add", "-A", cwd=folder)
    identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
    call("git", *identity, "commit", "-qm", "Start", cwd=folder)
    return folder


def passing_tests(count, per_file=100):
    """Files that hold `count` trivial tests."""
    files = {}
    for number in range(count):
        name = f"test_{number // per_file:03}.py"
        files[name] = files.get(name, "") + f"def test_{number}():\n    assert {number} >= 0\n"
    return files


def many_files():
    return {f"d{n // 50}/f{n}.txt": f"{n}\n" * 200 for n in range(5000)}


def toolz(folder):
    downloads = CACHE / "toolz"
    if not any(downloads.glob("*.tar.gz")):
        pip = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps")
        call(*pip, "--no-binary", "toolz", "--dest", downloads, TOOLZ)
    (archive,) = downloads.glob("*.tar.gz")
    if hashlib.sha256(archive.read_bytes()).hexdigest() != TOOLZ_SHA256:
        sys.exit(f"{archive} is not the pinned release")
    shutil.unpack_archive(archive, folder, filter="data")
    return repository(next(folder.iterdir()), {})
