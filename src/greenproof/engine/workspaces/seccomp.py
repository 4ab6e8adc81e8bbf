"""Having Linux ask us before each socket call of a command. It needs no root and no namespace."""

import ctypes
import errno
import fcntl
import os
import select
import struct
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, TypeVar

T = TypeVar("T")
_CALLS = ("bind", "listen", "connect", "sendto", "sendmsg", "sendmmsg")
# For each processor: its name in a filter, the number of `seccomp`, and those of `_CALLS`.
_MACHINES = {
    "x86_64": (0xC000003E, 317, (49, 50, 42, 44, 46, 307)),
    "aarch64": (0xC00000B7, 277, (200, 201, 203, 206, 211, 269)),
}
_IO_URING_SETUP, _FIRST_X32_CALL = 425, 0x40000000
# From the kernel's filter.h, seccomp.h and prctl.h.
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIFTH_ARGUMENT = 0, 4, 48
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
_SET_NO_NEW_PRIVS, _SET_FILTER, _NEW_LISTENER, _IGNORE_SIGNALS = 38, 1, 8, 32
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_QUESTION = struct.Struct("=QIIiIQ6Q")
_MESSAGE_BYTES, _MOST_MESSAGES, _LONGEST_ADDRESS = 64, 1024, 128
_libc = ctypes.CDLL(None, use_errno=True)


class Call(NamedTuple):
    name: str
    thread: int
    # The first is the socket's descriptor.
    arguments: tuple[int, ...]

    def addresses(self) -> list[bytes]:
        """Each `sockaddr` that it names."""
        _, second, third, _, fifth, sixth = self.arguments
        places = [(fifth, sixth) if self.name == "sendto" else (second, third)]
        with open(f"/proc/{self.thread}/mem", "rb", buffering=0) as memory:
            if self.name in ("sendmsg", "sendmmsg"):
                count = min(third & 0xFFFFFFFF, _MOST_MESSAGES) if self.name == "sendmmsg" else 1
                starts = (second + _MESSAGE_BYTES * number for number in range(count))
                places = [struct.unpack("=QI", os.pread(memory.fileno(), 12, s)) for s in starts]
            return [
                os.pread(memory.fileno(), min(length & 0xFFFFFFFF, _LONGEST_ADDRESS), start)
                for start, length in places
                if start and length
            ]


def supervised(start: Callable[[], T], answer: Callable[[Call], int]) -> T:
    """Call `start`. For the processes that it starts, `answer` gives each call's errno, or 0.

    Should we die, their calls fail.
    """
    # A filter binds one thread and its children for good, so each start gets a new thread.
    with ThreadPoolExecutor(1) as thread:
        listener, names = thread.submit(_install).result()
        threading.Thread(target=_serve, args=(listener, names, answer), daemon=True).start()
        return thread.submit(start).result()


def _install() -> tuple[int, dict[int, str]]:
    if os.uname().machine not in _MACHINES:
        raise OSError(f"there is no seccomp filter for {os.uname().machine}")
    architecture, seccomp, numbers = _MACHINES[os.uname().machine]
    names = dict(zip(numbers, _CALLS, strict=True))
    code = ctypes.create_string_buffer(program := _program(architecture, names))
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    _libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    for flags in (_NEW_LISTENER | _IGNORE_SIGNALS, _NEW_LISTENER):
        if (listener := _libc.syscall(seccomp, _SET_FILTER, flags, header)) >= 0:
            return listener, names
    raise OSError(f"seccomp: {os.strerror(ctypes.get_errno())}")


def _program(architecture: int, names: dict[int, str]) -> bytes:
    """A step is an operation, how many steps to skip if true and if false, and a value."""
    absent, ask, allow = ((_RETURN, 0, 0, how) for how in (_FAIL | errno.ENOSYS, _ASK, _ALLOW))
    # 32-bit calls and io_uring would get past the filter.
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), absent]
    steps += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _FIRST_X32_CALL), absent]
    steps += [(_IF_EQUAL, 0, 1, _IO_URING_SETUP), absent]
    for number, name in names.items():
        then = [ask]
        if name == "sendto":
            # Every plain `send` is one, with a null address.
            then = [(_LOAD, 0, 0, _FIFTH_ARGUMENT), (_IF_EQUAL, 0, 3, 0)]
            then += [(_LOAD, 0, 0, _FIFTH_ARGUMENT + 4), (_IF_EQUAL, 0, 1, 0), allow, ask]
        steps += [(_IF_EQUAL, 0, len(then), number), *then]
    return b"".join(struct.pack("=HBBI", *step) for step in (*steps, allow))


def _serve(listener: int, names: dict[int, str], answer: Callable[[Call], int]) -> None:
    """Until the last process under the filter is gone."""
    poll = select.poll()
    poll.register(listener, select.POLLIN)
    try:
        while poll.poll()[0][1] & select.POLLIN:
            # The caller may be killed at any moment.
            with suppress(FileNotFoundError, InterruptedError):
                fcntl.ioctl(listener, _RECEIVE, question := bytearray(_QUESTION.size))
                key, thread, _, number, _, _, *arguments = _QUESTION.unpack(question)
                error = answer(Call(names[number], thread, tuple(arguments)))
                reply = struct.pack("=QqiI", key, 0, -error, 0 if error else _CONTINUE)
                fcntl.ioctl(listener, _SEND, reply)
    finally:
        os.close(listener)
