"""One tree on one machine. Each public method is a step that the host can ask for.

The host speaks in its own paths. Under its folder and under ours, the layout is the same.
"""

import contextlib
import io
import marshal
import os
import pickle
import signal
import sys
import tarfile
import threading
import time
from pathlib import Path
from typing import Any, BinaryIO

from greenproof.engine.remote.processes import MOST_OUTPUT, Processes
from greenproof.engine.remote.wire import OWN_VALUE, Message, decode, encode
from greenproof.engine.workspaces.confinement import launch_in
from greenproof.engine.workspaces.copy import ApartCopy, CopyWorkspace
from greenproof.engine.workspaces.files import remove
from greenproof.engine.workspaces.template import Template
from greenproof.guest import plan
from greenproof.guest.reports import find_reports

_MAX_FILE_BYTES = 256 << 20


class Worker:
    def __init__(self, folder: Path) -> None:
        self.processes = Processes()
        self._folder = folder
        self._workspaces: dict[str, CopyWorkspace] = {}
        self._host_folder, self._apart = "", False
        self._template: Template

    def cpus(self, lane: str) -> int:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1

    def upload(self, lane: str, chunk: bytes) -> None:
        with (self._folder / "upload.tar").open("ab") as archive:
            archive.write(chunk)

    def unpack(
        self,
        lane: str,
        host_folder: str,
        root: str,
        subfolder: str,
        apart: bool,
        histories: dict[str, str],
    ) -> None:
        self._host_folder, self._apart = host_folder, apart
        with (self._folder / "upload.tar").open("rb") as packed:
            _extract(packed, self._folder)
        remove(self._folder / "upload.tar")
        for shim in (self._folder / "guest/bin").glob("*"):
            shim.write_text(self._here(shim.read_text()))
        (self._folder / "snapshot" / subfolder).mkdir(parents=True, exist_ok=True)
        self._template = Template(
            folder=self._folder / "snapshot",
            root=Path(root),
            subfolder=Path(subfolder),
            files=frozenset(),
            ignored={},
            linked={},
            origins=(Path(root),),
            git_objects={path: self._folder / place for path, place in histories.items()},
        )

    def adopt(self, lane: str) -> None:
        """Make every later workspace from this one, in which --setup has run."""
        workspace = self._workspace(lane)
        self._template = self._template.after_setup(workspace.files, workspace.leftovers(), {}, {})

    def save(self, lane: str) -> None:
        """For a container that is about to become an image."""
        state = (self._host_folder, self._apart, self._template)
        (self._folder / "state").write_bytes(pickle.dumps(state))

    def load(self, lane: str) -> None:
        state = pickle.loads((self._folder / "state").read_bytes())
        self._host_folder, self._apart, self._template = state

    def workspace(self, lane: str, method: str, *args: Any) -> Any:
        return getattr(self._workspace(lane), method)(*args)

    def lay_over(self, lane: str, packed: bytes, paths: list[str]) -> None:
        _extract(io.BytesIO(packed), folder := self._folder / f"{lane}.overlay")
        self._workspace(lane).lay_over(folder, paths)
        remove(folder)

    def run(
        self,
        lane: str,
        command: str,
        env: dict[str, str],
        timeout: float,
        given: dict[str, bytes],
        reports: list[str],
        disposable: list[str],
        builders: str = "(?!)",
    ) -> Message:
        """`given` are files for the lane's folder. Those that the run adds there are sent back."""
        workspace, folder = self._workspace(lane), self._folder / lane
        for name in _files_in(folder):
            remove(folder / name)
        for name, data in given.items():
            (folder / name).write_bytes(
                self._plan(data, workspace) if name == plan.PLAN_FILE else data
            )
        variables = {name: _filled(self._here(value), name) for name, value in env.items()}
        launch = launch_in(workspace, self._here(command), os.environ | variables, disposable)
        before = {pattern: find_reports(workspace.workdir, pattern) for pattern in reports}

        start = time.monotonic()
        exit_code, out, err = self.processes.run(lane, launch, timeout, builders)
        seconds = time.monotonic() - start
        made = [folder / name for name in _files_in(folder) if name not in given]
        for pattern, old in before.items():
            found = find_reports(workspace.workdir, pattern)
            made += [path for path, stamp in found.items() if stamp != old.get(path)]
        return {
            "exit_code": exit_code,
            "seconds": seconds,
            "denied": list(dict.fromkeys(launch.denied)),
            "cut": max(len(out), len(err)) >= MOST_OUTPUT,
            "root": str(workspace.files),
            "stdout": self._there(out),
            "stderr": self._there(err),
            "files": {os.path.relpath(path, folder): self._read(path) for path in made},
        }

    def _workspace(self, lane: str) -> CopyWorkspace:
        if lane not in self._workspaces:
            kind = ApartCopy if self._apart and lane != "setup" else CopyWorkspace
            self._workspaces[lane] = kind(
                self._template, self._folder / lane, keep_bytecode=not self._apart
            )
        return self._workspaces[lane]

    def _plan(self, data: bytes, workspace: CopyWorkspace) -> bytes:
        asked, template = marshal.loads(data), self._template
        asked |= {
            "aliases": [(self._here(path), name) for path, name in asked["aliases"]],
            "root": f"{workspace.files}/",
            "origins": tuple(f"{origin}/" for origin in template.origins),
            "linked": tuple(f"{real}/" for real in template.linked.values()),
            "own_packages": self._here(asked["own_packages"]),
        }
        return marshal.dumps(asked, plan.MARSHAL_VERSION)

    def _read(self, path: Path) -> bytes:
        with path.open("rb") as file:
            # One byte over the host's limit, so that it refuses the file in its own words.
            data = file.read(_MAX_FILE_BYTES + 1)
        return data if data.startswith(b"SQLite") else self._there(data)

    def _here(self, text: str) -> str:
        return text.replace(self._host_folder, str(self._folder))

    def _there(self, data: bytes) -> bytes:
        return data.replace(bytes(self._folder), os.fsencode(self._host_folder))


def _extract(packed: BinaryIO, folder: Path) -> None:
    with tarfile.open(fileobj=packed) as archive:
        # It comes from the user who runs us, and may hold links to anywhere.
        archive.extraction_filter = lambda member, _: member
        archive.extractall(folder)


def _files_in(folder: Path) -> list[str]:
    return [entry.name for entry in os.scandir(folder) if entry.is_file()]


def _filled(value: str, name: str) -> str:
    return (
        value.replace(OWN_VALUE, os.environ.get(name, "")).rstrip(":")
        if OWN_VALUE in value
        else value
    )


def serve(folder: str, *, keep: bool) -> None:
    """With `keep` the folder outlives us, as a container's must."""
    worker, writing = Worker(Path(folder).resolve()), threading.Lock()

    lanes: dict[str, threading.Lock] = {}
    # For each lane, the id of its last cancellation. A request may still be on its way to us then.
    cancelled: dict[str, int] = {}

    def answer(request: Message) -> None:
        reply: Message = {"id": request["id"]}
        lane, steps = request["lane"], request["steps"]
        try:
            with lanes.setdefault(lane, threading.Lock()):
                if request["id"] < cancelled.get(lane, 0):
                    raise InterruptedError
                reply["results"] = [getattr(worker, name)(lane, *args) for name, *args in steps]
        except Exception as error:
            reply["error"] = repr(error)
        # A run that we ended ourselves says nothing about the check.
        with writing, contextlib.suppress(OSError):
            if not worker.processes.closed:
                sys.stdout.buffer.write(encode(reply))
                sys.stdout.buffer.flush()

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    try:
        for line in sys.stdin.buffer:
            request = decode(line)
            if request and request["steps"] == [["cancel"]]:
                cancelled[request["lane"]] = request["id"]
                worker.processes.end(request["lane"])
            elif request:
                threading.Thread(target=answer, args=(request,), daemon=True).start()
    finally:
        worker.processes.close()
        # Its threads may still be writing there.
        for _ in range(0 if keep else 3):
            with contextlib.suppress(OSError):
                remove(folder)
        os._exit(0)
