"""The tests that Maven and Gradle run. Variables steer both, so `./mvnw` is reached as well."""

import json
import os
import pwd
import re
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import ClassVar, NamedTuple

from greenproof import guest
from greenproof.guest.plan import SHUFFLED_FILE
from greenproof.guest.reports import find_reports
from greenproof.model.conditions import Conditions
from greenproof.model.findings import Dimension
from greenproof.model.observation import Obstacle, Outcome, Results
from greenproof.model.test_id import TestId, by_file
from greenproof.toolchains.base import MAX_SELECTION, Site, Traits
from greenproof.toolchains.junit import BadReport, Case, Cases, read_cases, record

GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
OUTPUTS = (("target", "pom.xml"), *(("build", name) for name in GRADLE_FILES))
_SETTINGS = ("pom.xml", "junit-platform.properties", *GRADLE_FILES)
_GUEST = Path(guest.__file__).parent
_SUFFIXES = (".java", ".kt", ".groovy", ".scala")
_OUTCOMES = {"SUCCESS": Outcome.PASSED, "FAILURE": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}
# What a runner calls the failure of a class as a whole.
_WHOLE_CLASS = ("", "initializationError", "executionError", "classMethod")
# Its parameters' types are spelled in several ways, and come before the case's number.
_METHOD = re.compile(r"([\w$ ]+?)(?:[({].*?[)}] ?)?(\[.*\])?", re.DOTALL)
_NAMED_AS_A_TEST = re.compile(r"(.*src/\w*(?:[Tt]est|it)\w*)/.*(?:Tests?|(IT))\.\w+")
# Markers break a formatter's rules, and must not get into the user's repository.
_WITH_MARKERS = (
    *("maven.install", "maven.deploy", "checkstyle", "pmd", "spotbugs", "spotless.check"),
    *("spring-javaformat", "fmt", "formatter"),
)
_RANDOM = "org.junit.jupiter.api.MethodOrderer$Random"
_OWN_STATE = ("daemon", "init.d", "native", "workers", "notifications", ".tmp")

# By file and class: patterns for its methods.
_Chosen = dict[tuple[str, str], set[str]]


class _Tree(NamedTuple):
    # The folders with a pom.xml.
    modules: list[Path]
    # By file name without its suffix: paths from the workdir.
    sources: dict[str, list[str]]
    # The files that may configure JUnit 5.
    settings: list[Path]

    def says(self, pattern: bytes) -> bool:
        return any(re.search(pattern, path.read_bytes()) for path in self.settings)

    def file_of(self, owner: str, module: str) -> str:
        """That of a class, or else the class's name."""
        path, own = "/" + owner.replace(".", "/"), os.path.normpath(f"{module}/src") + "/"
        files = self.sources.get(path.rpartition("/")[2], ())
        return max(files, key=lambda f: (f"{path}." in f, f.startswith(own)), default=owner)


_MAVEN = Traits(
    title="Maven",
    summary=r"Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$",
    to_reach="let Surefire write its XML reports to a folder in target/",
    also_heard_as=("gradle", "maven-parallel", "gradle-parallel"),
    shuffles=True,
    one_process=True,
)
_GRADLE = replace(
    _MAVEN,
    title="Gradle",
    summary=r"^> Task \S*:test( FAILED)?$",
    to_reach="pass on GRADLE_USER_HOME and the GREENPROOF_ variables",
    also_heard_as=("maven", *_MAVEN.also_heard_as),
)


class JavaBuilds:
    traits: ClassVar = {
        "maven": _MAVEN,
        "gradle": _GRADLE,
        "maven-parallel": replace(_MAVEN, summary="", shares_threads=True),
        "gradle-parallel": replace(_GRADLE, summary="", shares_threads=True),
    }
    # The files whose tests Failsafe ran, in any lane. It is asked for them by another property.
    _integration: ClassVar[set[str]] = set()

    def __init__(self) -> None:
        self._builds: set[str] | None = None
        self._tree = _Tree([], {}, [])
        self._earlier: dict[Path, tuple[int, ...]] = {}

    def before_run(self, site: Site) -> None:
        # Other projects must not pay for a search in each run.
        depths = ("", "*/", "*/*/") if self._builds is None else ("",)
        self._builds = (self._builds or set()) | {
            name
            for name in ("pom.xml", *GRADLE_FILES)
            if any(any(site.workdir.glob(depth + name)) for depth in depths)
        }
        if not self._builds:
            return
        self._tree = _look_at(site.workdir)
        self._earlier = self._reports()
        (site.run_folder / "gradle.results").unlink(missing_ok=True)
        for module in self._tree.modules if site.is_apart() else ():
            _drop_stale_classes(module / "target", self._tree)

    def variables(self, site: Site, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        if not self._builds:
            return {}
        chosen = _chosen(conditions.order or (), site.workdir)
        jvm = _options_file(site, conditions, self._tree)
        found = {}
        if self._tree.modules:
            words = self._for_maven(chosen, conditions.shuffle, jvm)
            words += [f"{plugin}.skip=true" for plugin in _WITH_MARKERS if cover]
            own = os.environ.get("MAVEN_OPTS", "")
            found["MAVEN_OPTS"] = " ".join((own, *(f"-D{word}" for word in words))).lstrip()
        if self._builds - {"pom.xml"}:
            tests = (f"{owner}.{name}" for (_, owner), names in chosen.items() for name in names)
            found |= _gradle_home(site) | {
                "GREENPROOF_GRADLE_TESTS": "\n".join(tests),
                "GREENPROOF_GRADLE_SHUFFLE": str(conditions.shuffle or ""),
                "GREENPROOF_GRADLE_JVM": jvm,
                "GREENPROOF_GRADLE_COVER": str(cover or ""),
            }
        return found

    def results(self, site: Site, exit_code: int | None) -> Results | None:
        if not self._builds:
            return None
        try:
            of_maven, of_gradle = list(self._from_maven(site)), list(_from_gradle(site))
        except BadReport as error:
            fix = "Run the check by hand, and look at the reports in target/."
            # A fork that was killed leaves half a report.
            bad = Obstacle(f"A report of Maven's {error}.", fix)
            return None if exit_code != 0 else Results(source="maven", obstacle=bad)
        cases: Cases = defaultdict(list)
        for module, owner, name, case in (*of_maven, *of_gradle):
            test = TestId(self._id(module, owner, name))
            is_broken = case.outcome.is_red and not test.is_single
            cases[test.text].append(case._replace(outcome=Outcome.ERROR) if is_broken else case)
        results = Results(source="maven" if of_maven else "gradle")
        results.source += "-parallel" * self._tree.says(rb"execution\.parallel\.enabled\W+true")
        for name, namesakes in cases.items():
            record(name, namesakes, results, green=exit_code == 0)
            results.seconds[name] = namesakes[0].seconds
        # A failure ends the build, and later modules and phases never start.
        unheard = _phases(chain(*self._tree.sources.values())) - _phases(by_file(cases))
        is_explained = any(how.is_red for how in results.tests.values())
        results.cut_short = exit_code != 0 and bool(unheard or not is_explained)
        return results if cases else None

    def _id(self, module: str, owner: str, name: str) -> str:
        outer, *inner = owner.split("$")
        file = self._tree.file_of(outer, module)
        if name in (*_WHOLE_CLASS, owner):
            return file
        method = _METHOD.fullmatch(name)
        return "::".join((file, *inner, f"{method[1]}{method[2] or ''}" if method else name))

    def _reports(self) -> dict[Path, tuple[int, ...]]:
        found = (find_reports(module, "*/*/TEST-*.xml") for module in self._tree.modules)
        # A test's data may look like one.
        return {
            path: stamp
            for reports in found
            for path, stamp in reports.items()
            if not path.parent.name.endswith("classes")
        }

    def _from_maven(self, site: Site) -> Iterator[tuple[str, str, str, Case]]:
        for path, stamp in self._reports().items():
            if stamp == self._earlier.get(path):
                continue
            cases, module = Cases(), os.path.relpath(path.parents[2], site.workdir)
            read_cases(path, cases)
            # A report lists the properties of the JVM that ran its tests.
            if b'"greenproof.shuffle"' in path.read_bytes():
                (site.run_folder / SHUFFLED_FILE).touch()
            for test, namesakes in cases.items():
                owner, _, name = test.partition("::")
                if "failsafe" in path.parent.name:
                    self._integration.add(TestId(self._id(module, owner, name)).file)
                yield from ((module, owner, name, case) for case in namesakes)

    def _for_maven(self, chosen: _Chosen, seed: int | None, jvm: str) -> list[str]:
        words = []
        for plugin, key in (("surefire", "test"), ("failsafe", "it.test")):
            if chosen:
                tests = ",".join(
                    # The shell that starts Maven splits this, and may expand it.
                    re.sub(r"[^\w.*+#]", "?", f"{owner}#{'+'.join(sorted(names))}")
                    for (file, owner), names in chosen.items()
                    if (file in self._integration) == (plugin == "failsafe")
                )
                words += [f"{key}={tests or 'q7919'}", f"{plugin}.failIfNoSpecifiedTests=false"]
            if seed:
                # Older releases take no seed. These two put each pair of classes in both orders.
                words += [f"{plugin}.runOrder={'reverse' * (seed % 2)}alphabetical"]
            if jvm:
                # Unlike argLine, this adds to what the pom says.
                words += [f"maven.{plugin}.debug=@{jvm}"]
        return words + ["failIfNoTests=false", "it.failIfNoSpecifiedTests=false"] * bool(chosen)


def _look_at(workdir: Path) -> _Tree:
    tree = _Tree([], defaultdict(list), [])
    for folder, inner, names in os.walk(workdir):
        built = [output for output, beside in OUTPUTS if beside in names]
        inner[:] = sorted(n for n in inner if n[0] != "." and n not in (*built, "node_modules"))
        if "pom.xml" in names:
            tree.modules.append(Path(folder))
        for name in names:
            stem, suffix = os.path.splitext(name)
            if name in _SETTINGS and os.path.isfile(f"{folder}/{name}"):
                tree.settings.append(Path(folder, name))
            elif suffix in _SUFFIXES:
                tree.sources[stem].append(os.path.relpath(f"{folder}/{name}", workdir))
    return tree


def _phases(files: Iterable[str]) -> set[tuple[str, ...]]:
    return {found.groups() for found in map(_NAMED_AS_A_TEST.fullmatch, files) if found}


def _drop_stale_classes(target: Path, tree: _Tree) -> None:
    """Maven goes by times, and may keep a class whose source is not in this tree."""
    known = {*tree.sources, *(path.stem for path in target.glob("generated*/**/*"))}
    now = time.time()
    for path in target.glob("*classes/**/*.class"):
        # A link would lead to the user's own.
        if path.resolve() != target.parent.resolve() / path.relative_to(target.parent):
            continue
        is_known = path.stem.partition("$")[0] in known
        # It may be the second class of a file, which it then names.
        named = [] if is_known else re.findall(rb"([\w-]+)\.java\b", path.read_bytes())
        if (named and known.isdisjoint(map(bytes.decode, named))) or path.stat().st_mtime > now:
            path.unlink()


def _chosen(tests: Iterable[str], workdir: Path) -> _Chosen:
    """Empty: all tests are to run."""
    chosen: _Chosen = defaultdict(set)
    packages: dict[str, str] = {}
    for test in map(TestId, tests):
        file, owner = workdir / test.file, test.file
        if test.file.endswith(_SUFFIXES) and file.is_file():
            if test.file not in packages:
                named = re.search(rb"^\s*package\s+([\w.]+)", file.read_bytes(), re.M)
                packages[test.file] = f"{named[1].decode()}." if named else ""
            owner = packages[test.file] + file.stem
        *inner, method = test.scopes
        pattern = method + "*" * ("[" in test.name) if method.isidentifier() else "*"
        chosen[test.file, "$".join((owner, *inner))].add(pattern)
    size = sum(len(owner) + len(name) for (_, owner), names in chosen.items() for name in names)
    return chosen if size < MAX_SELECTION else {}


def _options_file(site: Site, conditions: Conditions, tree: _Tree) -> str:
    """For the JVMs that run tests, if they need any. Java 8 refuses it, and runs no test."""
    folder, seed, options = site.run_folder / "jvm", conditions.shuffle, []
    folder.mkdir(exist_ok=True)
    if seed and _compile_sorter(folder):
        options += [f"-Xbootclasspath/a:{folder}", f"-Dgreenproof.shuffle={seed}"]
        # An order that the project has set is meant.
        if not tree.says(rb"testmethod\.order"):
            options += [
                f"-Djunit.jupiter.execution.order.random.seed={seed}",
                f"-Djunit.jupiter.testmethod.order.default={_RANDOM}",
            ]
    way = conditions.value_of(Dimension.THREAD_SCHEDULE) or ""
    if "@" in way:
        options += [
            "-XX:ActiveProcessorCount=1",
            "-Djunit.jupiter.execution.parallel.enabled=false",
        ]
    elif threads := way.partition("threads_")[2]:
        options += [f"-XX:ActiveProcessorCount={threads}"]
    (folder / "options").write_text("\n".join(options))
    # MAVEN_OPTS is split at each space.
    return f"{folder}/options" if options and not re.search(r"\s", str(folder)) else ""


def _compile_sorter(folder: Path) -> bool:
    home = os.environ.get("JAVA_HOME")
    javac = [f"{home}/bin/javac" if home else "javac", "--release", "8", "-d", str(folder)]
    if not (folder / "org").exists():
        with suppress(OSError):
            subprocess.run([*javac, _GUEST / "MethodSorter.java"], capture_output=True)
    return (folder / "org").exists()


def _gradle_home(site: Site) -> dict[str, str]:
    """The user's, with our script and without its daemons.

    Gradle asks over the network for a cache's lock, so a run that is kept apart has caches of its
    own, and only reads what was downloaded.
    """
    # Java does not look at HOME.
    usual = os.environ.get("GRADLE_USER_HOME") or f"{pwd.getpwuid(os.getuid()).pw_dir}/.gradle"
    theirs, is_apart = Path(usual).absolute(), site.is_apart()
    ours = site.run_folder / ("gradle-apart" if is_apart else "gradle")
    if not ours.exists():
        (ours / "init.d").mkdir(parents=True)
        shutil.copy(_GUEST / "init.gradle", ours / "init.d/greenproof.gradle")
        for downloads in () if is_apart else ("caches", "wrapper", "jdks"):
            with suppress(OSError):
                (theirs / downloads).mkdir(parents=True, exist_ok=True)
        for entry in (*theirs.glob("*"), *theirs.glob("init.d/*")):
            if entry.name not in (*_OWN_STATE, "greenproof.gradle", is_apart and "caches"):
                (ours / entry.relative_to(theirs)).symlink_to(entry)
    found = {"GRADLE_USER_HOME": str(ours)}
    if is_apart and (theirs / "caches/modules-2").exists():
        found["GRADLE_RO_DEP_CACHE"] = os.environ.get("GRADLE_RO_DEP_CACHE") or f"{theirs}/caches"
    return found


def _from_gradle(site: Site) -> Iterator[tuple[str, str, str, Case]]:
    log = site.run_folder / "gradle.results"
    for line in log.read_bytes().splitlines() if log.exists() else ():
        if line == b'"shuffled"':
            (site.run_folder / SHUFFLED_FILE).touch()
        # A kill can cut the last line short.
        with suppress(ValueError):
            folder, owner, name, how, failure, seconds = json.loads(line)
            module = os.path.relpath(folder, site.seen_workdir)
            yield module, owner, name, Case(_OUTCOMES[how], failure, seconds)
