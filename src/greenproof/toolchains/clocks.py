"""How to tell whether the tools of a check can be given another date."""

import re
import shlex
import shutil

# With the flags that keep our guest out, since the self-test must meet them too.
_PYTHON = re.compile(r"(?:^|[\s;&(])((?:[^\s;&(]*/)?python[\d.]*)((?:\s+-[BEIOPSbqsu]+)*)\s")
_NODE = r"(node|np[mx]|pnpm|yarn|jest|vitest)\b"
# Go reads the clock without the C library, and so does any static program.
_OUT_OF_REACH = re.compile(r"(^|[\s;&(/])(go|gotestsum|ginkgo)\s")
# Each prints the date after a sleep and a timed wait, and fails if either was wrong.
_PYTHON_TEST = """
import datetime, threading, time
start = time.monotonic()
time.sleep(0.02)
threading.Event().wait(0.02)
assert 0.035 < time.monotonic() - start < 5
assert abs(datetime.datetime.now().timestamp() - time.time()) < 5
print(int(time.time()))
"""
_NODE_TEST = "setTimeout(() => console.log(String(Math.round(Date.now() / 1000))), 20)"
_SHELL_TEST = "sleep 0.02 && date +%s"


class ClockTests:
    def __init__(self, command: str, python: str | None) -> None:
        """`python` is the interpreter that runs the check's pytest, if there is one."""
        named = _PYTHON.search(f"{command} ")
        self.python = python or (named[1] if named else None)
        self._flags = named[2] if named else ""
        self.why_never = None
        if _OUT_OF_REACH.search(command):
            self.why_never = "No library can shift the clock of a Go program."
        commands = []
        if self.python:
            commands.append(
                f"{shlex.quote(self.python)}{self._flags} -c {shlex.quote(_PYTHON_TEST)}"
            )
        # Beside Python it must start a command: `pytest tests/node` runs none.
        before_node = r"(^|[;&|(])\s*" if self.python else r"\b"
        if re.search(before_node + _NODE, command) and shutil.which("node"):
            commands.append(f"node -e {shlex.quote(_NODE_TEST)}")
        self.commands = commands or [_SHELL_TEST]

    def advice(self, *, has_shim: bool) -> str:
        """For when no shim has passed them."""
        if len(self.commands) > 1:
            return "Nothing here shifts the clocks of both Python and Node. Probe each on its own."
        if set(self._flags) & set("EIS"):
            return "Start Python without -I, -E or -S to let its clock be shifted."
        if self.python:
            return "Install time-machine in the check's environment to shift its clock."
        if has_shim:
            return "The installed libfaketime fails its self-test; a newer one may pass."
        return "Install libfaketime (Linux) to shift the clock of a check that is not Python."
