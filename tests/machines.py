"""Real remote runners, all on loopback: an ssh server, a Dask cluster and a podman image."""

import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import psutil
from environments import site_packages
from support import require, require_program, wait_until

_UNNEEDED = "test site-packages config-* *.opt-?.pyc idlelib *tkinter* lib2to3 distutils ensurepip"


@dataclass
class Machine:
    url: str
    # For the greenproof that is to reach it. PATH goes in front of the project's.
    env: dict = field(default_factory=dict)
    workers: list = field(default_factory=list)
    scheduler: psutil.Process | None = None

    def lend_to(self, project):
        path = ":".join(filter(None, (self.env.get("PATH"), project.env["PATH"])))
        project.env |= self.env | {"PATH": path}
        return self.url


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(*argv, **options):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with psutil.Popen(list(map(str, argv)), **quiet, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def call(*argv, **options):
    return subprocess.run(list(map(str, argv)), check=True, capture_output=True, **options).stdout


@contextmanager
def ssh_server(folder, environment):
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    require(sshd and shutil.which("ssh"), "openssh-server is not installed")
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    port = free_port()
    for key in ("host", "user"):
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
    for name in ("bin", "home", "tmp"):
        (folder / name).mkdir()
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nKexAlgorithms curve25519-sha256\n"
        f"SetEnv PATH={environment}/bin:/usr/bin:/bin HOME={folder}/home TMPDIR={folder}/tmp\n"
    )
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"Host stranger\nUserKnownHostsFile /dev/null\nStrictHostKeyChecking no\n"
        f"Host *\nHostName 127.0.0.1\nIdentityFile {folder}/user\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known_hosts\n"
    )
    # ssh finds its config through the password file, and not through HOME.
    (folder / "bin/ssh").write_text(
        f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"'
    )
    (folder / "bin/ssh").chmod(0o755)
    with serving(sshd, "-D", "-e", "-f", folder / "sshd_config") as server:
        wait_until(server.net_connections)
        yield Machine(f"ssh://{getpass.getuser()}@remote:{port}", {"PATH": f"{folder}/bin"})


@contextmanager
def dask_cluster(folder, environment, size=2):
    """Each worker has its number in the variable WORKER."""
    require(find_spec("distributed"), "Dask is not installed")
    dask, address_file = (sys.executable, "-m", "dask"), folder / "scheduler.json"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    local += ("--scheduler-file", address_file)
    env = {"PATH": f"{environment}/bin:/usr/bin:/bin", "HOME": str(folder), "TMPDIR": str(folder)}
    with ExitStack() as stack:
        scheduler = stack.enter_context(serving(*dask, "scheduler", *local, "--port", 0, env=env))
        worker = (*dask, "worker", *local, "--nthreads", 1, "--no-nanny")
        numbered = (env | {"WORKER": str(number)} for number in range(size))
        workers = [stack.enter_context(serving(*worker, env=each)) for each in numbered]
        wait_until(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        address = json.loads(address_file.read_text())["address"]
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(size, timeout=120)
        yield Machine(address.replace("tcp", "dask"), workers=workers, scheduler=scheduler)


@contextmanager
def podman_image(_, environment):
    # While podman has a mount under /tmp, no other test could lay an overlay over /tmp.
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder,
        _podman_image(Path(folder), environment) as machine,
    ):
        yield machine


@contextmanager
def _podman_image(folder, environment):
    """Imported from a folder with this machine's Python and shell, in a store of its own."""
    require_program("podman")
    require_program("runc")
    root, stdlib = folder / "root", Path(sysconfig.get_path("stdlib"))
    unneeded = shutil.ignore_patterns(*_UNNEEDED.split())
    shutil.copytree(stdlib, root / stdlib.relative_to("/"), ignore=unneeded)
    shutil.copytree(site_packages(environment), root / "packages")
    python = os.path.realpath(sys.executable)
    programs = [python, *map(shutil.which, ("sh", "sleep", "cat", "grep", "rm", "cp", "touch"))]
    linked = call("ldd", *programs, *stdlib.glob("lib-dynload/*.so"), text=True)
    for path in {*programs, *re.findall(r"(/\S+) \(0x", linked)}:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    for name in ("bin", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True, exist_ok=True)
    shutil.copy("/bin/sh", root / "bin/sh")
    (root / "bin/python3").symlink_to(python)

    (folder / "storage.conf").write_text(
        f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/graph"\nrunroot = "{folder}/run"\n'
    )
    # Inside another container, podman's usual limits and runtime are refused.
    (folder / "containers.conf").write_text(
        '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]\nnetns = "none"\n'
        f'[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\ntmp_dir = "{folder}/engine"\n'
    )
    env = {
        "CONTAINERS_STORAGE_CONF": f"{folder}/storage.conf",
        "CONTAINERS_CONF": f"{folder}/containers.conf",
    }
    call("tar", "-C", root, "-cf", folder / "root.tar", ".")
    settings = ("--change", "ENV PYTHONPATH=/packages", "--change", "ENV PATH=/bin:/usr/bin")
    try:
        call(
            "podman",
            "import",
            *settings,
            folder / "root.tar",
            "localhost/remote",
            env=os.environ | env,
        )
        call("podman", "run", "--rm", "localhost/remote", "python3", "-V", env=os.environ | env)
    except subprocess.CalledProcessError as error:
        require(False, f"podman cannot start a container here: {error.stderr.decode()}")
    try:
        yield Machine("podman://localhost/remote", env)
    finally:
        call("podman", "rmi", "--all", "--force", env=os.environ | env)
