"""Go."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from ast_grep_py import SgNode

from greenproof.model.conditions import Conditions
from greenproof.model.findings import Dimension
from greenproof.model.observation import Obstacle, Outcome, Results
from greenproof.model.secrets import masked
from greenproof.model.test_id import TestId
from greenproof.toolchains.base import (
    MAX_FAILURE_TEXT,
    MAX_SELECTION,
    NO_TESTS,
    Folder,
    Guess,
    Installer,
    Site,
    Toolchain,
    Traits,
    without_now,
)
from greenproof.toolchains.source import C_OPERATORS, Language, Source

_OUTCOMES = {"pass": Outcome.PASSED, "fail": Outcome.FAILED, "skip": Outcome.SKIPPED}
# Before Go 1.24, this line is no event.
_NOT_BUILT = re.compile(rb"FAIL\t(\S+) \[(build|setup) failed\]")
_BANNER = re.compile(r"\s*(=== |--- )")


# Go code that gives SAME, which stands for `os.Args`, without the test runner's words.
_PLAIN_ARGUMENTS = """(func(all []string) []string {
  if len(all) == 0 || len(all[0]) < 5 || all[0][len(all[0])-5:] != ".test" { return all };
  kept := []string{"/usr/bin/app"};
  for _, a := range all[1:] { if len(a) < 6 || a[:6] != "-test." { kept = append(kept, a) } };
  return kept
})(SAME)"""


class GoTest:
    """`guest/go.sh` keeps its events."""

    traits: ClassVar = {
        "go": Traits(
            title="go test",
            summary=r"(^|: )(ok  |FAIL)\t\S+\t[\d.]+s",
            to_reach="call `go` by its name and not its path, "
            "and pass on PATH and the GREENPROOF_ variables",
            shuffles=True,
            covers=True,
            varies=(Dimension.ENTROPY, Dimension.THREAD_SCHEDULE),
            shares_threads=True,
            ids_name_files=False,
            to_run_them="Have TestMain call m.Run. To leave tests out on purpose, "
            "use t.Skip or a build tag.",
        )
    }

    def before_run(self, site: Site) -> None:
        for path in _logs(site):
            path.unlink()

    def variables(self, site: Site, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        tops = {_function(TestId(test)) for test in conditions.order or ()}
        names = "|".join(sorted(filter(str.isidentifier, tops)))
        asked = {
            "GREENPROOF_GO_RUN": 0 < len(names) < MAX_SELECTION and f"^({names})$",
            "GREENPROOF_GO_SHUFFLE": conditions.shuffle,
            "GREENPROOF_GO_COVER": cover,
        }
        return {name: str(value or "") for name, value in asked.items()}

    def results(self, site: Site, exit_code: int | None) -> Results | None:
        results = Results(source="go")
        for path in _logs(site):
            _read(path, results)
        for test, said in results.failures.items():
            results.failures[test] = said.replace(f"{site.seen_workdir}/", "")
        # A later `go test` of the same check may have run them.
        results.never_ran = [test for test in results.never_ran if test not in results.tests]
        if not results.tests and exit_code == 0 and _logs(site):
            cause, cure = " ".join(results.idle().values()), self.traits["go"].to_run_them
            results.obstacle = Obstacle(cause, cure) if cause else NO_TESTS
        return results if results.tests or results.obstacle else None


def _logs(site: Site) -> list[Path]:
    return sorted(site.run_folder.glob("go-*.results"))


def _read(path: Path, results: Results) -> None:
    said: dict[str, str] = defaultdict(str)
    red_packages = set()
    with path.open("rb") as lines:
        for line in lines:
            if found := _NOT_BUILT.match(line):
                results.tests[found[1].decode(errors="replace")] = Outcome.ERROR
            if line.startswith(b"IDLE\t"):
                results.never_ran.append(line.decode(errors="replace").split()[1])
            if not (line.startswith(b'{"') and line.endswith(b"}\n")):
                continue
            event = json.loads(line)
            action, package = event["Action"], event.get("Package", "")
            test = (
                f"{package}::{masked(without_now(event['Test']))}" if "Test" in event else package
            )
            if action.endswith("output") and not _BANNER.match(event["Output"]):
                # A panic ends its package's run, and the tests after it never start.
                results.cut_short |= event["Output"].startswith("panic: ")
                about = event.get("ImportPath", test).partition(" ")[0]
                said[about] = (said[about] + event["Output"].lstrip(" "))[:MAX_FAILURE_TEXT]
            elif action == "run":
                results.tests.setdefault(test, Outcome.UNFINISHED)
            elif action in _OUTCOMES and test != package:
                # Under -count, the worst of a test's runs stands.
                if results.tests.get(test) is not Outcome.FAILED:
                    results.tests[test] = _OUTCOMES[action]
                results.seconds[test] = event.get("Elapsed", 0)
                red_packages.update([package] * (action == "fail"))
            elif action == "pass":
                # Before Go 1.20, output without a last line end swallows a test's own event.
                silent = (t for t, how in results.tests.items() if how is Outcome.UNFINISHED)
                own = [test for test in silent if test.startswith(f"{package}::")]
                results.tests |= dict.fromkeys(own, Outcome.PASSED)
            elif action == "fail" and package not in red_packages:
                results.tests[package] = Outcome.ERROR
    results.failures |= {
        test: said[test].strip() for test, how in results.tests.items() if how.is_red
    }


def _function(test: TestId) -> str:
    """A subtest is named after it."""
    return test.name.partition("/")[0]


def _empty_body(function: SgNode, old: str) -> str:
    result = function.field("result")
    parts = [result] if result else []
    if result and result.kind() == "parameter_list":
        parts = result.named_children()
    is_named = any(part.kind() == "parameter_declaration" and part.field("name") for part in parts)
    zeros = "" if is_named else ", ".join(f"*new({part.text()})" for part in parts)
    return f"if true {{ return {zeros} }}; "


_GO = Language(
    grammar="go",
    functions=("function_declaration", "method_declaration"),
    operations=("binary_expression", "assignment_statement", "inc_statement", "dec_statement"),
    swaps=C_OPERATORS,
    numbers=("int_literal", "float_literal"),
    booleans=("true", "false"),
    text=("interpreted_string_literal_content",),
    strings=("interpreted_string_literal", "raw_string_literal"),
    branches=("if_statement",),
    negation="!({})",
    calls=("call_expression",),
    opaque=("import_declaration", "type_declaration"),
    rejected=r"\[(build|setup) failed\]",
    line_end=r"\n",
    empty_body=_empty_body,
    keeps_old_body=True,
)


class Go(Toolchain):
    languages: ClassVar = {".go": _GO}
    framework = GoTest
    test_modules = r"_test\.go$"
    lockfiles = r"(^|/)go\.sum$"
    generated = r"\.pb(\.\w+)?\.go$"
    programs = "go"
    builders = r"^(compile|link|asm|cgo|cover|vet) -"
    shims = ("go",)
    manifests = ("go.mod",)
    tests_by_folder = True
    # "q7919" is any text that no runner has.
    runner_traces = (
        ("call_expression", r"testing\.Testing\(\)", "(false && SAME)"),
        ("selector_expression", r"os\.Args", _PLAIN_ARGUMENTS),
        ("call_expression", r"flag\.Lookup\(.*\"test\b.*\)", 'flag.Lookup("q7919")'),
        (
            "interpreted_string_literal_content",
            r".*(\.test|_test\.go|-test\.|testing\.|go-build).*",
            "q7919",
        ),
        ("interpreted_string_literal_content", r"test\.(v|run|timeout)?", "q7919"),
    )

    def guess_checks(self, project: Folder) -> Iterator[Guess]:
        if project.has("go.mod"):
            yield Guess("go test ./...", "it is a Go module")

    def ci_set_up(self, project: Folder, check: str) -> Iterator[Installer | str]:
        if project.has("go.mod"):
            yield from (Installer("go", "v6", "stable", "go.mod"), "go mod download")

    def lines_of_test(self, test: TestId, source: Source) -> range | None:
        return next((f.lines for f in source.outermost if f.name == _function(test)), None)

    def repeating(self, source: Source, times: int) -> bytes:
        loop = (
            r"func \1(t *testing.T) { for n := 0; n < TIMES; n++ { t.Run(`again`, once\1) } }; "
            r"func once\1("
        ).replace("TIMES", str(times))
        heads = re.finditer(r"^func (Test\w*)\((?=\w* ?\*testing\.T\))", source.text, re.M)
        return source.edited((*head.span(), head.expand(loop)) for head in heads)

    def declaration(self, test: TestId) -> str:
        return f"func {_function(test)}("

    def files_of_package(self, test: TestId, workdir: Path) -> list[Path]:
        manifest = workdir / "go.mod"
        text = manifest.read_text(errors="replace") if manifest.is_file() else ""
        module = re.search(r"^module (\S+)", text, re.M)
        if not (module and f"{test.file}/".startswith(f"{module[1]}/")):
            return []
        return sorted(Path(f"{workdir}{test.file.removeprefix(module[1])}").glob("*_test.go"))

    def uses_the_source(self, test_code: str, modules: set[str]) -> bool:
        return True
