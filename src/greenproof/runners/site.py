"""One tree on one remote machine: sending it there, setting it up, and asking for steps."""

import io
import re
import tarfile
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from greenproof.engine.context import FIRST_TIMEOUT, Context
from greenproof.engine.process import Cancelled
from greenproof.rules.halts import GreenproofError, Reason
from greenproof.rules.observation import describe_exit
from greenproof.runners.link import Link, Lost, Step
from greenproof.workspaces.template import Template

MAX_HISTORY_BYTES = 256 << 20
_CHUNK = 4 << 20
# Beyond a step's own time-out, for its journey.
_PATIENCE = 120.0


class Site:
    def __init__(self, name: str, link: Link, cancel: threading.Event) -> None:
        self.name, self.link, self._cancel = name, link, cancel

    def ask(self, lane: str, steps: Sequence[Step], seconds: float = FIRST_TIMEOUT) -> Any:
        """The result of the last step."""
        reply = self.link.send(lane, steps)
        deadline = time.monotonic() + seconds * self.link.queue_length + _PATIENCE
        while True:
            try:
                answer = reply.result(0.1)
                break
            except TimeoutError:
                if self._cancel.is_set():
                    self.link.send(lane, [("cancel",)])
                    raise Cancelled from None
                if time.monotonic() > deadline:
                    raise Lost("It stopped answering.") from None
        if "error" in answer:
            raise GreenproofError(
                Reason.WORKSPACE_INVALID,
                f"The worker on {self.name} failed: {answer['error']}.",
                "Check the free space and permissions of its temp folder.",
            )
        return answer["results"][-1]

    def install(self, context: Context, template: Template, *, apart: bool) -> None:
        """The snapshot travels with its history, and without its ignored files."""
        with tempfile.TemporaryFile(dir=context.scratch) as packed:
            with tarfile.open(fileobj=packed, mode="w") as archive:
                for path in sorted(template.files):
                    archive.add(
                        template.folder / path, f"snapshot/{path}", recursive=False, filter=_plain
                    )
                histories = _add_histories(archive, template)
                archive.dereference = True
                archive.add(context.scratch / "guest", "guest", filter=_without_bytecode)
            packed.seek(0)
            while chunk := packed.read(_CHUNK):
                self.ask("", [("upload", chunk)])
        places = map(str, (context.scratch, template.root, template.subfolder))
        self.ask("", [("unpack", *places, apart, histories)])
        if command := context.check.setup:
            done = self.ask("setup", [("run", command, {}, FIRST_TIMEOUT, {}, [], [])])
            if done["exit_code"] != 0:
                raise GreenproofError(
                    Reason.EXECUTION_FAILURE,
                    f"The --setup command `{command}` failed on {self.name} "
                    f"({describe_exit(done['exit_code'])}).",
                    "Run it by hand there, and correct it.",
                    output=(done["stdout"] + done["stderr"])[-4000:].decode(errors="replace"),
                )
            self.ask("setup", [("adopt",)])


def _add_histories(archive: tarfile.TarFile, template: Template) -> dict[str, str]:
    """Returns where each stand-in's objects went."""
    places = {}
    for number, (path, objects) in enumerate(template.git_objects.items()):
        if sum(file.lstat().st_size for file in objects.rglob("*")) > MAX_HISTORY_BYTES:
            continue
        git_dir, places[path] = Path(path).parent, f"objects/{number}"
        archive.add(objects.resolve(), places[path], filter=_plain)
        archive.add(template.folder / git_dir, f"snapshot/{git_dir}", filter=_without_config)
        # The other sections may hold a token, as a CI checkout's do.
        sections = re.split(rb"(?m)^(?=\s*\[)", (template.folder / git_dir / "config").read_bytes())
        config = b"".join(
            s for s in sections if s.lstrip().startswith((b"[core]", b"[extensions]"))
        )
        member = tarfile.TarInfo(f"snapshot/{git_dir}/config")
        member.size = len(config)
        archive.addfile(member, io.BytesIO(config))
    return places


def _without_config(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if member.name.endswith(".git/config") else _plain(member)


def _plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def _without_bytecode(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if Path(member.name).name == "__pycache__" else _plain(member)
