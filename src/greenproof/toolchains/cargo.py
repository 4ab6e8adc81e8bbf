"""`cargo test` and `cargo nextest run`, from the output that `guest/cargo.sh` keeps.

A test's id is its file, and then the name that cargo has for it.
"""

import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from greenproof.model.conditions import Conditions
from greenproof.model.findings import Dimension
from greenproof.model.observation import Outcome, Results
from greenproof.model.test_id import TestId
from greenproof.model.text import without_colour
from greenproof.toolchains.base import (
    MAX_RESULT_BYTES,
    MAX_SELECTION,
    NO_TESTS,
    Site,
    Traits,
    add_result,
)

DOCTEST = "(doc)"
_SECONDS_TO_BUILD_A_DOCTEST = 0.3
_BINARY = re.compile(
    r"^ +(?:Running (?:.* \(|`(?:.*? )?)\S*?([^/\s]+-[0-9a-f]{16})\b.*|Doc-tests (\S+))$", re.M
)
_TEST = re.compile(
    r"test (?P<name>[\w:#]+|(?P<file>\S+) - (?P<item>.*?) ?\(line (?P<line>\d+)\))"
    r"(?: - [a-z ]+)? \.\.\. (?P<word>ok|FAILED|ignored)?"
)
_OUTPUT = re.compile(r"^---- (.*) stdout ----\n((?s:.*?))(?=^---- |^failures:$)", re.M)
_SUMMARY = re.compile(r"(?:\nfailures:\n((?:    .*\n)+)\n)?^test result: .* (\d+) filtered", re.M)
_NEXTEST = re.compile(
    r"^ *(?:TRY \d+ )?([A-Z][A-Z+ -]*[A-Z]) \[ *([\d.]*)s?\] (?:\(.*?\) )?(\S+) (\S+)$", re.M
)
_NEXTEST_OUTCOMES = {"PASS": Outcome.PASSED, "LEAK": Outcome.PASSED, "SKIP": Outcome.SKIPPED}
_STILL_RUNNING = ("START", "SLOW", "RETRY", "DELAY", "TERMINATING", "TRMNTG", "FLAKY")
_BACKTRACE = re.compile(r"^stack backtrace:\n(?s:.*?)^note: .*|^note: run with `RUST_B.*", re.M)


class Cargo:
    traits: ClassVar = {
        "cargo": Traits(
            title="cargo test",
            summary=r"^test result: (ok|FAILED)\. \d+ passed|^ +Nextest run ID ",
            to_reach="call `cargo` by its name and not its path, without --message-format, "
            "and pass on PATH and the GREENPROOF_ variables",
            shuffles=True,
            shuffles_last=True,
            one_process=True,
            shares_threads=True,
            # Chosen tests take hundredths of a second, and each mutant a build.
            quick_seconds=0.2,
        )
    }

    def before_run(self, site: Site) -> None:
        for path in site.run_folder.glob("cargo-*"):
            path.unlink()

    def variables(self, site: Site, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        tests = [TestId(test) for test in conditions.order or ()]
        names = " ".join(dict.fromkeys(map(_filter_for, tests)))
        exact = "" if any(DOCTEST in test.name for test in tests) else "--exact "
        way = conditions.value_of(Dimension.THREAD_SCHEDULE) or ""
        threads = "1" if "@" in way else way.partition("threads_")[2]
        asked = {
            "GREENPROOF_CARGO": True,
            "GREENPROOF_CARGO_FILTER": 0 < len(names) < MAX_SELECTION and exact + names,
            "GREENPROOF_CARGO_SHUFFLE": conditions.shuffle,
            "GREENPROOF_CARGO_THREADS": threads and not _fixes_threads(site.workdir) and threads,
        }
        return {name: str(value or "") for name, value in asked.items()}

    def results(self, site: Site, exit_code: int | None) -> Results | None:
        results = Results(source="cargo")
        logs = sorted(site.run_folder.glob("cargo-*.results"), key=os.path.getmtime)
        for log in logs:
            with log.open(errors="replace") as file:
                text = without_colour(file.read(MAX_RESULT_BYTES))
            sources = log.with_suffix(".sources").read_text(errors="replace").splitlines()
            Output(text, sources, site.seen_workdir, results).read()
        if logs and not results.tests and exit_code == 0:
            results.obstacle = NO_TESTS
        return results if results.tests or results.obstacle else None


def _filter_for(test: TestId) -> str:
    """rustdoc splits a filter at spaces, so a doctest is chosen by its last word."""
    name = re.sub(r" \(\d+\)$", "", TestId(test.without_parameters).name)
    if DOCTEST not in name:
        return name
    words: list[str] = re.findall(r"\w+", name.removesuffix(DOCTEST))
    return words[-1] if words else PurePosixPath(test.file).name


class Output:
    """Of one call of cargo. `sources` are the paths of the project's Rust files."""

    def __init__(self, text: str, sources: list[str], workdir: Path, results: Results) -> None:
        self._text, self._workdir, self._results = text, workdir, results
        self._sources = set(map(Path, sources))
        # The file that each binary starts from, by every name that the output may have for it.
        self._roots = dict(_roots(text))

    def read(self) -> None:
        if re.search(r"^ +Starting \d+ tests? across ", self._text, re.M):
            self._read_nextest()
            return
        _, *parts = _BINARY.split(self._text)
        for binary, library, said in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            # Others are in the output of a test that calls cargo.
            if root := self._roots.get(binary or library.replace("-", "_")):
                self._read_binary(root, said, is_rustdoc=not binary)

    def _read_binary(self, root: Path, said: str, *, is_rustdoc: bool) -> None:
        results, summaries = self._results, _SUMMARY.findall(said)
        is_red = bool(re.search(r"^error: (doc)?test failed", said, re.M))
        results.cut_short |= is_red and not re.search(
            r"^error: \d+ targets? fail", self._text, re.M
        )
        if not re.search(r"^running \d+ tests?\b", said, re.M):
            # It has a harness of its own, so it is one test.
            if not is_rustdoc:
                self._add(root, "main", Outcome.FAILED if is_red else Outcome.PASSED, said)
            return
        results.is_filtered |= any(int(count) for _, count in summaries)
        failed = {name.strip() for names, _ in summaries for name in names.splitlines()}
        failed.update(re.findall(r"^thread '(\S+)'.* has overflowed its stack", said, re.M))
        outputs, places = dict(_OUTPUT.findall(said)), Counter[tuple[str, str]]()
        # A test's own output may come between its name and its outcome.
        tests = {found["name"]: found for found in _TEST.finditer(_OUTPUT.sub("", said))}
        # Only their total is printed.
        seconds = sum(map(float, re.findall(r"; finished in (\d+\.\d+)s$", said, re.M)))
        seconds = max(seconds / (len(tests) or 1), _SECONDS_TO_BUILD_A_DOCTEST * is_rustdoc)
        for name in sorted({*tests, *failed}, key=lambda n: _line_of(tests.get(n))):
            found = tests.get(name)
            word = found and found["word"]
            if name in failed or word == "FAILED":
                outcome = Outcome.FAILED
            elif word == "ignored":
                outcome = Outcome.SKIPPED
            else:
                outcome = Outcome.PASSED if word or summaries else Outcome.UNFINISHED
            file, output = self._file_of(root, name), outputs.get(name, said[-600:])
            if found and found["file"]:
                # Its line would change with every edit above it.
                places[place := (found["file"], found["item"])] += 1
                number = f"[{places[place]}]" * (places[place] > 1)
                name, file = (
                    f"{found['item']} {DOCTEST}{number}".lstrip(),
                    self._near(root, place[0]),
                )
            results.seconds[self._add(file, name, outcome, output)] = seconds
        if not summaries:
            results.cut_short = True
            if not failed and all(found["word"] for found in tests.values()):
                add_result(results, self._shown(root), Outcome.UNFINISHED, said.strip()[-600:])

    def _read_nextest(self) -> None:
        text, _, summary = self._text.rpartition("     Summary [")
        _, *parts = _NEXTEST.split(text or summary)
        tries: dict[tuple[str, str], list[tuple[str, str, str]]] = {}
        for word, seconds, binary, name, said in zip(*[iter(parts)] * 5, strict=True):
            if binary in self._roots and word not in _STILL_RUNNING:
                tries.setdefault((binary, name), []).append((word, seconds, said))
        for (binary, name), each in sorted(tries.items()):
            outcome = _NEXTEST_OUTCOMES.get(each[-1][0], Outcome.FAILED)
            outcome = Outcome.RETRIED if each[1:] and outcome is Outcome.PASSED else outcome
            said = re.split(r"(?im)^[- ─]*stderr.*", each[0][2])[-1]
            test = self._add(self._file_of(self._roots[binary], name), name, outcome, said)
            self._results.seconds[test] = float(each[-1][1] or 0)
        self._results.cut_short |= not text or bool(re.search(r"\d+/\d+ tests? run", summary))

    def _add(self, file: Path, name: str, outcome: Outcome, said: str) -> str:
        test, said = f"{self._shown(file)}::{name}", "\n".join(map(str.strip, said.splitlines()))
        # The place and the message come first, and what the test printed after them.
        printed, *panic = re.split(r"(?m)^thread '.*?' (?:\(\d+\) )?panicked at ", said, maxsplit=1)
        said = _BACKTRACE.sub("", "".join([*panic, "\n", printed])).strip()
        said = re.sub(r"\A(\S+:\d+):\d+:\n", r"\1: ", re.sub(r"\n\n+", "\n", said))
        add_result(self._results, test, outcome, said * outcome.is_wrong)
        return test

    def _file_of(self, root: Path, name: str) -> Path:
        """The innermost of its modules that has a file."""
        file, folder = root, root.parent
        for module in name.replace("r#", "").split("::")[:-1]:
            folder /= module
            own = (folder.with_suffix(".rs"), folder / "mod.rs")
            file = next(filter(self._sources.__contains__, own), file)
        return file

    def _near(self, root: Path, file: str) -> Path:
        """rustdoc names a file from the workspace, or in older releases from the package."""
        guesses = [Path(os.path.normpath(folder / file)) for folder in root.parents]
        in_the_crate = (guess for guess in guesses if guess in self._sources)
        return next(in_the_crate, root)

    def _shown(self, path: Path) -> str:
        return os.path.relpath(path, self._workdir)


def _line_of(found: re.Match[str] | None) -> tuple[int, str]:
    return (int(found["line"] or 0), found["name"]) if found else (0, "")


def _roots(text: str) -> Iterator[tuple[str, Path]]:
    for line in re.findall(r'^\{"(?:reason":"compiler-artifact"|packages":).*\}$', text, re.M):
        with suppress(ValueError):
            message = json.loads(line)
            if target := message.get("target"):
                name = message["executable"] or target["name"].replace("-", "_")
                # A build script or another version of a package may have the library's name.
                if message["executable"] or "path+" in message["package_id"]:
                    yield os.path.basename(name), Path(target["src_path"])
            for package in message.get("packages", ()):
                for target in package["targets"]:
                    yield package["name"] + _nextest_suffix(target), Path(target["src_path"])


def _nextest_suffix(target: dict[str, Any]) -> str:
    kind = target["kind"][0]
    if kind in ("bin", "example", "bench", "custom-build"):
        return f"::{kind}/{target['name']}"
    return f"::{target['name']}" if kind == "test" else ""


def _settings(workdir: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Cargo's own, the nearest first, each with the folder that its paths start from."""
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for folder in (*(above / ".cargo" for above in (workdir, *workdir.parents)), home):
        for name in ("config", "config.toml"):
            with suppress(OSError, ValueError):
                yield folder.parent, tomllib.loads((folder / name).read_text("utf-8-sig"))


def _fixes_threads(workdir: Path) -> bool:
    """Tests that the project runs one at a time are not at fault for needing that."""
    nextest = workdir / ".config/nextest.toml"
    in_nextest = nextest.is_file() and b"test-threads" in nextest.read_bytes()
    return in_nextest or any("RUST_TEST_THREADS" in s.get("env", ()) for _, s in _settings(workdir))


def builds_kept_inside(workdir: Path, root: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Variables that bring back a build folder which the user has moved out of the tree."""
    moved = {}
    for key, names in (
        ("target-dir", ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")),
        ("build-dir", ("CARGO_BUILD_BUILD_DIR",)),
    ):
        given = [(workdir, env.get(name)) for name in names]
        given += [(start, each.get("build", {}).get(key)) for start, each in _settings(workdir)]
        start, path = next(((start, str(path)) for start, path in given if path), (root, "."))
        if path[0] in "/{" or not Path(os.path.normpath(start / path)).is_relative_to(root):
            moved[names[0]] = "target"
    return moved
