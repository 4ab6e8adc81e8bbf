"""Python environments for the projects under check, apart from greenproof's own."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PINS = ROOT / "requirements-dev.txt"
_CACHE = ROOT / ".venv" / "project-environments"
# Looking for garbage while importing and at exit is a tenth of a short run of pytest.
_LESS_COLLECTING = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)\n"


def cached_environment(name, *requirements, pinned=True):
    """A venv that holds only `requirements`, built once for all workers and later sessions."""
    recipe = repr((sys.version, str(ROOT), requirements, PINS.read_text(), _LESS_COLLECTING))
    folder = _CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    _CACHE.mkdir(parents=True, exist_ok=True)
    with (_CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            venv.create(folder, clear=True, symlinks=True)
            pip_install(folder, *requirements, *(["--constraint", PINS] if pinned else []))
            (site_packages(folder) / "less-collecting.pth").write_text(_LESS_COLLECTING)
            (folder / "ready").touch()
    return folder


def layered_environment(folder, base):
    """An empty venv that sees the packages of `base`, for a test to install into."""
    venv.create(folder, symlinks=True)
    (site_packages(folder) / "base.pth").write_text(f"{site_packages(base)}\n")
    return folder


def site_packages(environment):
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))


def pip_install(environment, *args):
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    done = subprocess.run([*pip, "install", *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def node_modules(subfolder=""):
    """Jest, Vitest and their helpers, at the versions in tests/javascript."""
    source = ROOT / "tests/javascript" / subfolder
    stamp = hashlib.sha256((source / "package-lock.json").read_bytes()).hexdigest()[:8]
    folder = _CACHE / f"node-{stamp}"
    _CACHE.mkdir(parents=True, exist_ok=True)
    with (_CACHE / "node.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            shutil.copytree(source, folder, dirs_exist_ok=True)
            subprocess.run(
                ["npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts"], cwd=folder, check=True
            )
            (folder / "ready").touch()
    return folder / "node_modules"
