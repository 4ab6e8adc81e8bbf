"""Timing a command, and greenproof's own memory."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

GREENPROOF = Path(sys.executable).with_name("greenproof")


@dataclass
class Probe:
    seconds: float
    peak_megabytes: float
    report: dict

    @property
    def runs_a_second(self):
        return self.report["runs"] / self.seconds


def seconds(command, folder=None, env=None):
    start = time.monotonic()
    subprocess.run(command, shell=True, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - start


def probe(
    folder, env, check, *flags, command="probe-check", perturb=False, reuse=False, expect=(0,)
):
    """The whole command is timed: start-up, snapshot, calibration and clean-up included."""
    if not reuse:
        seconds(f"'{GREENPROOF}' evidence clear", folder, env)
    argv = [GREENPROOF, command, "--json", "--check", check, *map(str, flags)]
    argv += [] if perturb or command == "gate" else ["--no-adversarial"]
    start, peak = time.monotonic(), 0
    with psutil.Popen(
        argv, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        while process.returncode is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            with suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=0.05)
    elapsed = time.monotonic() - start
    if process.returncode not in expect:
        sys.exit(f"`{check}` gave exit {process.returncode}:\n{output.decode()}")
    return Probe(elapsed, peak / 1e6, json.loads(output))
