"""The toolchains of the projects under check, apart from greenproof's own environment."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

from support import require, require_program

ROOT = Path(__file__).resolve().parent.parent
PINS = ROOT / "requirements-dev.txt"
CACHE = Path(sys.prefix) / "project-environments"
# From conda-forge. tests/javascript has the releases of Jest and Vitest.
_RELEASES = {
    "go-nocgo": {"oldest": "1.19.9", "current": "1.26.3"},
    "nodejs": {"oldest": "18.20.5", "current": "26.10.0"},
    "python": {"oldest": "3.8", "current": "3.15.1"},
    "rust": {"current": "1.95.0"},
}
# scripts/test-newest sets it. The current release is then the newest that can be had.
NEWEST = bool(os.environ.get("TEST_NEWEST"))
# Looking for garbage while importing and at exit is a tenth of a short run of pytest.
_LESS_COLLECTING = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)\n"
# A registry that drops a connection says nothing about greenproof.
_DOWNLOAD_TRIES = 3


def _once(name, recipe, build):
    """A folder that `build` fills, once for all workers and later sessions."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr((ROOT, recipe)).encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            _build_anew(folder, build)
            (folder / "ready").touch()
    return folder


def _build_anew(folder, build):
    for attempt in range(1, _DOWNLOAD_TRIES + 1):
        shutil.rmtree(folder, ignore_errors=True)
        try:
            build(folder)
            return
        except AssertionError:
            if attempt == _DOWNLOAD_TRIES:
                raise


def _run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def programs_of(package, release="current"):
    """The folder that holds the programs of that release."""
    require_program("micromamba")
    is_free = NEWEST and release == "current"
    wanted = package if is_free else f"{package}={_RELEASES[package][release]}"
    create = ("micromamba", "create", "--yes", "--override-channels", "--channel", "conda-forge")
    return _once(package, wanted, lambda to: _run(*create, "--prefix", to, wanted)) / "bin"


def rust_programs(release):
    """The oldest is Debian's. Any other on PATH is taken as current, to spare a download."""

    def link(folder):
        folder.mkdir()
        for name in ("cargo", "rustc", "rustdoc"):
            (folder / name).symlink_to(f"/usr/bin/{name}")

    if release == "oldest":
        require(os.path.exists("/usr/bin/cargo"), "Debian's cargo is not installed")
        return _once("debian-rust", (), link)
    found = Path(shutil.which("cargo") or "/usr/bin/cargo").parent
    return programs_of("rust") if NEWEST or found.samefile("/usr/bin") else found


def cached_environment(name, *requirements, pinned=True, python=sys.executable):
    """A venv that holds only `requirements`."""
    if pinned and NEWEST:
        requirements, pinned = [each.partition("==")[0] for each in requirements], False

    def build(folder):
        _run(python, "-m", "venv", "--without-pip", folder)
        constraints = ("--constraint", PINS) if pinned else ()
        pip_install(folder, *requirements, *constraints, python=python)
        (site_packages(folder) / "less-collecting.pth").write_text(_LESS_COLLECTING)

    recipe = (sys.version, str(python), requirements, PINS.read_text(), _LESS_COLLECTING)
    return _once(name, recipe, build)


def layered_environment(folder, base):
    """An empty venv that sees the packages of `base`, for a test to install into."""
    venv.create(folder, symlinks=True)
    (site_packages(folder) / "base.pth").write_text(f"{site_packages(base)}\n")
    return folder


def site_packages(environment):
    return next(Path(environment).glob("lib/python*/site-packages"))


def pip_install(environment, *args, python=sys.executable):
    _run(python, "-m", "pip", "--python", environment / "bin/python", "install", *args)


def node_modules(release="current"):
    """At the versions in tests/javascript: Jest, Vitest and their helpers, or else the "hosts"."""
    source = ROOT / "tests/javascript" / release.removeprefix("current")
    name, release = f"node-{release}", release.replace("hosts", "current")
    env = os.environ | {"PATH": f"{programs_of('nodejs', release)}:{os.environ['PATH']}"}
    names = json.loads((source / "package.json").read_text())["devDependencies"]
    is_free = NEWEST and release == "current"

    def build(folder):
        folder.mkdir()
        for file in ("package.json", "package-lock.json")[: 1 if is_free else 2]:
            shutil.copy(source / file, folder)
        words = ("install", *(f"{each}@latest" for each in names)) if is_free else ("ci",)
        _run("npm", *words, "--no-audit", "--no-fund", "--ignore-scripts", cwd=folder, env=env)

    return _once(name, (source / "package-lock.json").read_bytes(), build) / "node_modules"
