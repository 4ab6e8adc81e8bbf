"""The figures in docs/measurements.md. Name sections to run only those. Use an idle machine."""

import argparse
import os
import re
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from differential import differential
from flakes import flaky, history
from loops import claims, iteration, outputs, revert
from measure import GREENPROOF, probe, seconds
from projects import (
    FLAKEFINDER,
    MUTMUT,
    PYTEST,
    environment,
    many_files,
    passing_tests,
    repository,
    toolz,
)
from remote import runners, spreading
from verdicts import verdicts

CHECK = "pytest -q"
CERTIFICATE_RUNS = 17_648


def loop(command, runs):
    return f"i=0; while [ $i -lt {runs} ]; do {command} || exit 1; i=$((i+1)); done"


def one_run(folder, env, check=CHECK, runs=5):
    """Seconds for a plain run, with its bytecode in place."""
    seconds(check, folder, env)
    return seconds(loop(check, runs), folder, env) / runs


def throughput(scratch):
    """Runs a second. The shell loop is timed before and after the others, as the machine drifts."""
    env, repeating = environment(PYTEST), environment(PYTEST, FLAKEFINDER)
    suites = [
        ("1 test", repository(scratch / "1", passing_tests(1)), CHECK, 200, 6000),
        ("20 tests", repository(scratch / "20", passing_tests(20)), CHECK, 100, 3000),
        ("toolz", toolz(scratch / "toolz"), f"{CHECK} toolz", 60, 1000),
    ]
    for name, folder, check, fresh, warm in suites:
        before = one_run(folder, env, check, 20)
        xargs = f"seq 30 | xargs -P {os.cpu_count()} -I @ {check} -p no:cacheprovider"
        finder = f"{check} --flake-finder --flake-runs={fresh} || true"
        rates = {
            "xargs -P": 30 / seconds(xargs, folder, env),
            "pytest-flakefinder": fresh / seconds(finder, folder, repeating),
            f"greenproof, {fresh} runs": probe(folder, env, check, "--runs", fresh).runs_a_second,
        }
        forked = probe(folder, env, check, "--warm", "--runs", warm)
        rates[f"greenproof --warm, {warm} runs"] = forked.runs_a_second
        shell = 2 / (before + one_run(folder, env, check, 20))
        for way, rate in {"shell loop": shell, **rates}.items():
            yield f"{name}: {way}", f"{rate:.1f} runs/s, {rate / shell:.2f}x"
        where = forked.report["fork_point"]
        yield f"{name}: --warm took", f"{forked.seconds:.0f} s, forking after {where}"


def overhead(scratch):
    """What one more run of `true` costs in a large repository, and what comes before the first."""
    folder, env = repository(scratch / "large", many_files()), environment(PYTEST)
    for isolation in ("sandbox", "copy"):
        flags = ("--isolation", isolation, "--jobs", 1, "--runs")
        check = "echo >> d0/f0.txt"
        few, many = (probe(folder, env, check, *flags, runs).seconds for runs in (10, 1010))
        yield f"5,000 files, {isolation}", f"{many - few:.1f} ms a run, after {few:.1f} s"
    starts = [seconds(f"'{GREENPROOF}' --version") for _ in range(10)]
    yield "--version", f"{statistics.median(starts):.3f} s"


def reuse(scratch):
    """Asking again about an unchanged tree: the median of five."""
    env = environment(PYTEST)
    cases = [
        ("20 tests, perturbed", repository(scratch / "20", passing_tests(20)), CHECK, 10),
        ("5,000 files", repository(scratch / "large", many_files()), "true", 10),
        ("17,648 runs", repository(scratch / "1", {"README": ""}), "true", CERTIFICATE_RUNS),
    ]
    for name, folder, check, runs in cases:
        asked = partial(probe, folder, env, check, "--runs", runs, perturb=check == CHECK)
        asked()
        yield name, f"{statistics.median(asked(reuse=True).seconds for _ in range(5)):.2f} s"


def growth(scratch):
    """Time and greenproof's own memory, at ten times the runs, the tests and the output."""
    env = environment(PYTEST)
    empty = repository(scratch / "empty", {"README": ""})
    cases = [(f"{runs:,} runs of `true`", empty, "true", runs) for runs in (2000, 20_000)]
    cases += [(f"{mb} MB of output", empty, f"head -c {mb}000000 /dev/zero", 2) for mb in (50, 500)]
    for tests in (2000, 20_000):
        folder = repository(scratch / str(tests), passing_tests(tests))
        cases.append((f"4 runs of {tests:,} tests", folder, CHECK, 4))
    for name, folder, check, runs in cases:
        result = probe(folder, env, check, "--runs", runs)
        yield name, f"{result.seconds:.1f} s, {result.peak_megabytes:.0f} MB"


FAULTS = {
    "test_order": "S = []\ndef test_a(): assert not S\ndef test_b(): S.append(1)",
    "random_seed": "import random\ndef test_a(): assert random.random() < 0.7",
    "hash_seed": "def test_a(): assert next(iter({'a', 'b'})) == 'a'",
    "timezone": "import time\ndef test_a(): assert time.timezone > -12 * 3600",
    "clock": "import datetime as d\ndef test_a(): assert d.date.today().day != 29",
}


def causes(scratch):
    """On a suite of about one second: a clean perturbation, and each whole diagnosis."""
    env = environment(PYTEST)
    work = "import time\n" + "".join(f"def test_w{n}(): time.sleep(0.03)\n" for n in range(20))
    clean = repository(scratch / "clean", {"test_work.py": work})
    run = one_run(clean, env)
    plain, perturbed = (probe(clean, env, CHECK, "--runs", 10, perturb=p) for p in (False, True))
    yield "one run", f"{run:.2f} s"
    yield "clean perturbation", f"{(perturbed.seconds - plain.seconds) / run:.0f} runs' time"
    times = []
    for dimension, fault in FAULTS.items():
        folder = repository(scratch / dimension, {"test_work.py": work, "test_fault.py": fault})
        result = probe(folder, env, CHECK, perturb=True, expect=(14,))
        times.append(result.seconds)
        yield f"{dimension}", f"{result.seconds:.0f} s, named {result.report['broken_dimension']}"
    yield "median, whole command", f"{statistics.median(times):.0f} s"


def mutants(scratch):
    """A mutant of toolz's dicttoolz.py, less each tool's fixed costs; and a change of 50 lines."""
    folder, env = toolz(scratch), environment(PYTEST)
    module, tests = folder / "toolz/dicttoolz.py", "toolz/tests/test_dicttoolz.py"
    whole = module.read_text()

    def judge(check, base_text):
        module.write_text(base_text)
        repository(folder, {})
        module.write_text(whole)
        return probe(folder, env, check, "--only", "adequacy", command="doctor", expect=(0, 15))

    one = judge(f"{CHECK} {tests}", whole.replace("== 1 and", "== 2 and", 1))
    every = judge(f"{CHECK} {tests}", "")
    counts = [
        run.report["adequacy"]["mutants"] + run.report["adequacy"]["invalid"]
        for run in (one, every)
    ]
    ours = (every.seconds - one.seconds) / (counts[1] - counts[0])
    yield (
        f"greenproof, {counts[1]} mutants",
        f"{ours * 1000:.0f} ms each, {every.seconds:.1f} s in all",
    )

    result = judge(f"{CHECK} toolz", whole[: whole.index("def assoc(")])
    adequacy = result.report["adequacy"]
    yield f"{adequacy['changed_lines']} changed lines, whole suite", f"{result.seconds:.1f} s"

    settings = f"[mutmut]\nsource_paths=toolz\nonly_mutate={module.relative_to(folder)}\n"
    (folder / "setup.cfg").write_text(f"{settings}pytest_add_cli_args_test_selection={tests}\n")
    theirs = f"mutmut run --max-children {os.cpu_count()} >mutmut.log"
    took = seconds(theirs, folder, environment(PYTEST, MUTMUT))
    log = (folder / "mutmut.log").read_text()
    each = 1 / float(re.findall(r"([\d.]+) mutations/second", log)[-1])
    count = re.findall(r"\d+/(\d+)", log)[-1]
    yield f"mutmut, {count} mutants", f"{each * 1000:.0f} ms each, {took:.1f} s in all"


SECTIONS = {
    section.__name__: section
    for section in (
        throughput,
        overhead,
        reuse,
        growth,
        causes,
        flaky,
        history,
        mutants,
        revert,
        iteration,
        claims,
        verdicts,
        runners,
        spreading,
        outputs,
        differential,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--checkouts", nargs="*", type=Path, default=[], help="for verdicts")
    parser.add_argument("--commits", type=int, default=6, help="of each checkout")
    parser.add_argument("--seeds", type=int, default=1000, help="for differential")
    asked = parser.parse_args()
    if unknown := set(asked.sections) - SECTIONS.keys():
        sys.exit(f"There is no section {min(unknown)}. Choose from {', '.join(SECTIONS)}.")
    given = {"verdicts": (asked.checkouts, asked.commits), "differential": (range(asked.seeds),)}
    for title in asked.sections or SECTIONS:
        print(f"\n{title}")
        with tempfile.TemporaryDirectory() as temp:
            for label, figure in SECTIONS[title](Path(temp), *given.get(title, ())):
                print(f"  {label:45}{figure}", flush=True)
