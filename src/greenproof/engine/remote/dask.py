"""A Dask cluster of the user's. Its workers need Python and the check's tools, not greenproof."""

import itertools
import logging
import secrets
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Security

from greenproof.engine.remote import relay
from greenproof.engine.remote.link import START, Link, Lost, Step, boot_line
from greenproof.engine.remote.runner import Fleet
from greenproof.engine.remote.wire import Message, decode, encode

# A task costs the scheduler some milliseconds, which only short runs need to share.
_BATCH, _SECONDS_WORTH_BATCHING = 4, 2.0
_SECONDS_BETWEEN_LOOKS = 1.0
# Tasks are `eval` and `exec` with source text, which mean the same in any Python there.
_INSTALL = """
import sys, types
module = sys.modules[name] = types.ModuleType(name)
exec(source, vars(module))
module.relay = module.Relay([sys.executable, *words], boot)
"""


class DaskRunner(Fleet):
    _FIX = "Check the scheduler's address, its workers, and Dask's own TLS settings."

    def __init__(self, name: str, *, apart: bool) -> None:
        super().__init__(name, apart=apart)
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        security: Any = Security
        settings = security()
        scheme = "tls" if settings.require_encryption or settings.tls_ca_file else "tcp"
        try:
            connect: Any = Client
            self.client = connect(
                name.replace("dask", scheme, 1), security=settings, timeout=10, set_as_default=False
            )
        except (OSError, RuntimeError, TypeError) as error:
            raise self._unreachable(Lost(str(error)), self._FIX) from None
        self._threads: dict[str, int] = {}
        self._looking = threading.Lock()
        self._looked, self.batches = 0.0, False

    def workers(self, *, again: bool = False) -> dict[str, int]:
        """Each one's address, and its number of threads."""
        with self._looking:
            if again or time.monotonic() > self._looked + _SECONDS_BETWEEN_LOOKS:
                self._threads = {}
                # Dask has no one error for a scheduler that is gone.
                with suppress(Exception):
                    self._threads = self.client.nthreads(callback_timeout=10)
                self._looked = time.monotonic()
            return self._threads

    def in_flight(self, jobs: int, seconds_a_run: float) -> int:
        fills_it = jobs >= self.cpus() > 1
        self.batches = fills_it and seconds_a_run < _SECONDS_WORTH_BATCHING
        return jobs * _BATCH if self.batches else jobs

    def close(self) -> None:
        super().close()
        with suppress(Exception):
            self.client.close(timeout=5)

    def _slots(self) -> list[str]:
        threads = self.workers()
        turns = itertools.zip_longest(
            *([address] * count for address, count in sorted(threads.items()))
        )
        return [address for turn in turns for address in turn if address]

    def _connect(self, machine: str) -> Link:
        return _TaskLink(self, machine)


class _TaskLink:
    # The batch before, and its own.
    queue_length = 2 * _BATCH

    def __init__(self, runner: DaskRunner, address: str) -> None:
        self._runner, self._address = runner, address
        self._module = f"greenproof_relay_{secrets.token_hex(6)}"
        self._numbers = itertools.count()
        self._queue: SimpleQueue[tuple[bytes, Future[Message]]] = SimpleQueue()
        self._closed = threading.Event()
        source = Path(relay.__file__).read_text()
        given = {"name": self._module, "source": source, "words": START[1:], "boot": boot_line()}
        self._at_once(exec, _INSTALL, given)
        for _ in range(runner.workers().get(address, 1)):
            threading.Thread(target=self._pump, daemon=True).start()
        threading.Thread(target=self._keep_lease, daemon=True).start()

    def send(self, lane: str, steps: Sequence[Step]) -> Future[Message]:
        reply: Future[Message] = Future()
        line = encode({"id": next(self._numbers), "lane": lane, "steps": steps})
        if steps[0] == ("cancel",):
            # A task would wait behind the run that it is to end.
            with suppress(Lost):
                self._at_once(eval, self._call("tell(line)"), {"line": line})
        elif self._closed.is_set():
            reply.set_exception(Lost("Its worker was lost."))
        else:
            self._queue.put((line, reply))
        return reply

    def close(self) -> None:
        self._closed.set()
        with suppress(Lost):
            self._at_once(
                eval, f"__import__('sys').modules.pop({self._module!r}).relay.close()", {}
            )

    def _call(self, text: str) -> str:
        return f"__import__({self._module!r}).relay.{text}"

    def _at_once(self, function: Any, source: str, names: dict[str, Any]) -> None:
        try:
            if self._address not in self._runner.workers(again=True):
                raise OSError("it is no longer in the cluster")
            self._runner.client.run(function, source, names, workers=[self._address])
        except Exception as error:
            raise Lost(f"{self._address}: {error}") from None

    def _keep_lease(self) -> None:
        while not self._closed.wait(relay.LEASE_SECONDS / 4):
            with suppress(Lost):
                self._at_once(eval, self._call("renew()"), {})

    def _pump(self) -> None:
        while not (self._closed.is_set() and self._queue.empty()):
            batch = []
            with suppress(Empty):
                batch.append(self._queue.get(timeout=0.5))
                while len(batch) < _BATCH and self._runner.batches:
                    # The lanes that the last batch freed are about to ask again.
                    batch.append(self._queue.get(timeout=0.002))
            lines = self._exchange([line for line, _ in batch]) if batch else []
            for (_, reply), line in zip(batch, lines, strict=True):
                if answer := decode(line):
                    reply.set_result(answer)
                else:
                    reply.set_exception(Lost(f"{self._address} was lost."))

    def _exchange(self, requests: list[bytes]) -> list[bytes]:
        """Empty lines, if the worker is lost: its task would wait for it for ever."""
        with suppress(Exception):
            task = self._runner.client.submit(
                eval,
                self._call("exchange(requests)"),
                {"requests": requests},
                workers=[self._address],
                pure=False,
            )
            while not self._closed.is_set() and self._address in self._runner.workers():
                with suppress(TimeoutError):
                    return list(task.result(timeout=_SECONDS_BETWEEN_LOOKS))
        self._runner.workers(again=True)
        return [b""] * len(requests)
