"""Calls of greenproof forked from a Python that has imported it, as importing is most of a call.

Each is still a process of its own, with its own variables, folder, pipes and exit code.
"""

import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

# Python and the loader read these at start-up, which a fork is past.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "DYLD_")
_START_ENV = {"LANG": "C.UTF-8"}


class Preloaded:
    """One server, which makes one call at a time."""

    def __init__(self):
        self._socket, theirs = socket.socketpair()
        self._answers = self._socket.makefile()
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                env=_START_ENV,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                # Its streams must be set up for pipes, which is what a call gets.
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )

    @staticmethod
    def can_run(program, env):
        at_start = {name: env[name] for name in env if name.startswith(_READ_AT_START)}
        is_ours = program[0] == sys.executable and program[1:2] in (["-m"], ["-c"])
        return sys.platform == "linux" and is_ours and at_start == _START_ENV

    def run(self, argv, *, env, cwd, timeout):
        """The exit code, stdout and stderr."""
        reading, writing = zip(os.pipe(), os.pipe(), strict=True)
        request = json.dumps([list(map(str, argv)), env, str(cwd)]).encode()
        socket.send_fds(self._socket, [b"."], writing)
        self._socket.sendall(request + b"\n")
        for descriptor in writing:
            os.close(descriptor)
        answer = self._answers.readline()
        assert answer, self._server.stderr.read().decode()
        threads = ThreadPoolExecutor(3)
        ending = threads.submit(self._answers.readline)
        outputs = threads.map(_read_all, reading, timeout=timeout)
        try:
            stdout, stderr = outputs
            return int(ending.result(timeout)), stdout, stderr
        except BaseException:
            # Politely first, so that it ends its own runs.
            for number in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, TimeoutError):
                    if not ending.done():
                        os.kill(int(answer), number)
                        ending.result(10)
            raise
        finally:
            threads.shutdown(wait=False)

    def close(self):
        self._answers.close()
        self._socket.close()
        self._server.communicate()


def _read_all(descriptor):
    with open(descriptor, encoding="utf-8") as pipe:
        return pipe.read()


def _preload():
    from typer.main import get_command

    from greenproof.cli.app import build_app

    # Typer imports pydantic only when it parses flags. No command is run.
    build_app()
    get_command(build_app("doctor")).commands["doctor"].make_context("doctor", ["--runs", "1"])


def _serve(connection):
    """Returns only in a fork, with the arguments that Python would have been started with."""
    while pipes := socket.recv_fds(connection, 1, 2)[1]:
        with connection.makefile() as lines:
            argv, env, cwd = json.loads(lines.readline())
        if not (pid := os.fork()):
            connection.close()
            for number, pipe in enumerate(pipes, 1):
                os.dup2(pipe, number)
                os.close(pipe)
            os.chdir(cwd)
            os.environ.clear()
            os.environ.update(env)
            time.tzset()
            return argv[1:]
        for pipe in pipes:
            os.close(pipe)
        connection.sendall(b"%d\n" % pid)
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    sys.exit()


if __name__ == "__main__":
    _preload()
    gc.freeze()
    flag, target, *sys.argv[1:] = _serve(socket.socket(fileno=int(sys.argv[1])))
    if flag == "-m":
        runpy.run_module(target, run_name="__main__")
    else:
        exec(target, {"__name__": "__main__"})
