"""JavaScript and TypeScript, under Jest or Vitest."""

import json
import os
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ast_grep_py import SgNode

from greenproof.model.conditions import Conditions
from greenproof.model.findings import Dimension
from greenproof.model.observation import Outcome, Results
from greenproof.model.test_id import TestId
from greenproof.toolchains.base import (
    MAX_RESULT_BYTES,
    MAX_SELECTION,
    NO_TESTS,
    Declared,
    Expectation,
    Folder,
    Guess,
    Installer,
    Site,
    Slot,
    Spelling,
    Toolchain,
    Traits,
    add_result,
    trimmed,
)
from greenproof.toolchains.source import C_OPERATORS, LINE_END, Language, Source, lines_of, span_of

_TO_REACH = "drop --outputFile, and pass on NODE_OPTIONS and the GREENPROOF_ variables"
_NOISE = re.compile(r"\x1b\[[0-9;]*m|\n +at .*(node_modules|node:|<anonymous>).*")
_EXPECTS = re.compile(r"expect\(.*\)\s*\.to(Be|(Strict)?Equal)", re.S)
_ASSERTS = re.compile(r"assert\.(equal|(deep|strict|deepStrict)Equal)")
_TITLED = re.compile(
    r"""(describe|test|it)\(\s*(["'])([A-Za-z][A-Za-z ,._-]*(?: \d{1,4})?)\2\s*,"""
)
_PLAIN_NESTING = re.compile(
    r"program|expression_statement|statement_block|arguments|arrow_function|function_expression"
)
_FOR_ANOTHER_RUNNER = re.compile(r"playwright|\bcy\.|node:test|bun:test|\b(chai|mocha|ava)\b")

_GLOBALS = r"jest|vi|vitest|expect|describe|it|test|beforeEach|afterEach"
# A view of `process`, `globalThis` or `import.meta`, and of what they hold.
_VIEW = """(function view(o) {
  const hides = (k) => /jest|vitest|tinypool|^(GLOBALS)$/i.test(String(k))
    || (/^(NODE_ENV|MODE|TEST)$/.test(String(k)) && /^(test|true)$/.test(String(o[k])));
  const shown = (k) => {
    if (hides(k)) return undefined;
    if (k === "env" || k === "process") return o[k] && view(o[k]);
    if (k === "argv" && /jest|vitest|tinypool/.test(String(o[k]))) return ["node", "app.js"];
    const isMethod = typeof o[k] === "function" && /^[a-z]/.test(String(k));
    return isMethod && !("mock" in o[k]) ? o[k].bind(o) : o[k];
  };
  return new Proxy(Object.create(null), {
    get: (_, k) => shown(k),
    set: (_, k, value) => Reflect.set(o, k, value),
    has: (_, k) => k in o && !hides(k),
    ownKeys: () => Object.keys(o).filter((k) => !hides(k)),
    getOwnPropertyDescriptor: (_, k) => k in o && !hides(k)
      ? { value: shown(k), enumerable: true, configurable: true } : undefined,
  });
})(SAME)""".replace("GLOBALS", _GLOBALS)


class JestOrVitest:
    """They write the same JSON. `guest/node.cjs` asks them for it."""

    traits: ClassVar = {
        "jest": Traits(
            title="Jest",
            summary=r"(^|: )Test Suites: .*\d+ total$",
            to_reach=_TO_REACH,
            shuffles=True,
            covers=True,
            varies=(Dimension.ENTROPY, Dimension.DIRECTORY_ORDER, Dimension.CLOCK),
        ),
        "vitest": Traits(
            title="Vitest",
            summary=r"(^|:) +Test Files  .*\(\d+\)$",
            to_reach=_TO_REACH,
            shuffles=True,
            covers=True,
            varies=(Dimension.ENTROPY, Dimension.DIRECTORY_ORDER, Dimension.CLOCK),
            covers_with="node_modules/@vitest/coverage-*",
            to_get_coverage="install @vitest/coverage-v8",
        ),
    }

    def before_run(self, site: Site) -> None:
        for path in _reports(site):
            path.unlink()

    def variables(self, site: Site, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        asked: dict[str, object] = {"shuffle": conditions.shuffle, "cover": cover}
        chosen = [test.partition("::") for test in conditions.order or ()]
        if chosen and len(json.dumps(chosen)) < MAX_SELECTION:
            asked["files"] = list({os.path.normpath(site.seen_workdir / f) for f, _, _ in chosen})
            names = {name for _, _, name in chosen}
            # The number may be ours, to tell namesakes apart.
            asked["names"] = sorted(names | {re.sub(r" \(\d+\)$", "", name) for name in names})
        return {"GREENPROOF_NODE": json.dumps(asked)}

    def results(self, site: Site, exit_code: int | None) -> Results | None:
        results = None
        for path in _reports(site):
            try:
                with path.open("rb") as file:
                    files = json.loads(file.read(MAX_RESULT_BYTES))["testResults"]
            except ValueError:
                # Cut short by a kill, or by our limit. The exit code still stands.
                return None
            results = results or Results(source=path.name.partition("-")[0])
            for report in sorted(files, key=lambda report: report["name"]):
                _add_file(results, report, site)
        if results and not results.tests:
            results.obstacle = NO_TESTS
        return results


def _reports(site: Site) -> list[Path]:
    return sorted(site.run_folder.glob("*est-*.results"))


def _add_file(results: Results, report: dict[str, Any], site: Site) -> None:
    def tidy(text: str) -> str:
        return _NOISE.sub("", text).replace(f"{site.seen_workdir}/", "").strip()

    file, any_failed = os.path.relpath(report["name"], site.seen_workdir), False
    for case in report["assertionResults"]:
        said = tidy("\n".join(case.get("failureMessages") or ()))
        outcome = {"passed": Outcome.PASSED, "failed": Outcome.FAILED}.get(
            case["status"], Outcome.SKIPPED
        )
        if outcome is Outcome.PASSED and (said or case.get("invocations", 1) > 1):
            outcome = Outcome.RETRIED
        any_failed |= outcome is Outcome.FAILED
        add_result(
            results,
            f"{file}::{' > '.join([*case['ancestorTitles'], case['title']])}",
            outcome,
            said,
        )
        results.seconds[next(reversed(results.tests))] = (case.get("duration") or 0) / 1000
    # It could not be imported, or a hook outside any test failed.
    if report["status"] == "failed" and not any_failed:
        add_result(results, file, Outcome.ERROR, tidy(report.get("message") or ""))


def _returning(nothing: str) -> Callable[[SgNode, str], str]:
    def empty_body(function: SgNode, old: str) -> str:
        body = function.field("body")
        return f"return {nothing};" if body and body.kind().endswith("block") else nothing

    return empty_body


def _through_the_guest(
    function: SgNode, path: str, name: str, near: str
) -> list[tuple[int, int, str]]:
    """Edits that hand its body, as a function with its parameters, to `guest/calls.cjs`."""
    given, body = (
        function.field("parameters") or function.field("parameter"),
        function.field("body"),
    )
    words = {child.kind() for child in function.children()}
    is_special = words & {"*", "get", "set"} or name.endswith("constructor")
    if not (given and body) or is_special or re.search(r"\bsuper\b|\bnew\.target", body.text()):
        return []
    prefix, (start, end) = "async " * ("async" in words), span_of(body)
    is_method = function.ancestors()[0].kind() == "class_body" and "static" not in words
    # Any other function keeps the `this` that it was called on.
    inner = f"{prefix}function {given.text()} " if is_method else f"{prefix}{given.text()} => "
    if not is_method and re.search(r"\barguments\b", body.text()):
        return []
    facts = ", ".join([*map(json.dumps, (path, name, near)), "this" if is_method else "undefined"])
    return [
        (*span_of(given), "(...__args)"),
        (start, start, f"{{ return globalThis.__greenproofWatch({facts}, __args, {inner}"),
        (end, end, "); }"),
    ]


def _is_a_test(call: SgNode) -> bool:
    is_statement = call.ancestors()[0].kind() == "expression_statement"
    return is_statement and bool(re.match(r"(it|test)(\.\w+)*\s*[(`]", call.text()))


def _is_in_source_test(node: SgNode) -> bool:
    """Vitest's. One with an `else` holds code of the product too."""
    if node.kind() != "if_statement" or node.field("alternative"):
        return False
    is_on_top = node.ancestors()[0].kind() == "program"
    return is_on_top and bool(re.match(r"if\s*\(\s*import\.meta\.vitest\s*\)", node.text()))


_JAVASCRIPT = Language(
    grammar="javascript",
    functions=(
        "function_declaration",
        "generator_function_declaration",
        "function_expression",
        "arrow_function",
        "method_definition",
    ),
    operations=("binary_expression", "augmented_assignment_expression", "update_expression"),
    swaps=C_OPERATORS | {"===": "!==", "!==": "==="},
    numbers=("number",),
    booleans=("true", "false"),
    text=("string_fragment",),
    strings=("string", "template_string"),
    branches=("if_statement", "ternary_expression"),
    negation="(!({}))",
    calls=("call_expression", "new_expression"),
    opaque=(
        "throw_statement",
        "import_statement",
        "export_clause",
        "type_annotation",
        "type_alias_declaration",
        "interface_declaration",
        "decorator",
    ),
    rejected=r"error TS\d+|SyntaxError|Transform failed",
    line_end=rf"{LINE_END}|\u2028|\u2029",
    empty_body=_returning("({})"),
    prose=("comment", "expression_statement", "if_statement"),
    is_test=_is_in_source_test,
)
_TYPESCRIPT = replace(_JAVASCRIPT, grammar="typescript", empty_body=_returning("({} as never)"))


class JavaScript(Toolchain):
    languages: ClassVar = {
        **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), _JAVASCRIPT),
        **dict.fromkeys((".ts", ".mts", ".cts"), _TYPESCRIPT),
        ".tsx": replace(_TYPESCRIPT, grammar="tsx"),
    }
    framework = JestOrVitest
    test_modules = r"\.(test|spec)\.[cm]?[jt]sx?$|(^|/)test([-_][^/]*)?\.[cm]?js$"
    settings = (
        r"(^|/)(package\.json|\.npmrc|(jest|vitest|vite)\.(config|setup|workspace)\.\w+"
        r"|setupTests\.\w+|\.mocharc\.\w+)$"
    )
    build_files = r"\.d\.[cm]?[jt]sx?$|^[^/]*\.config\.[cm]?[jt]s$"
    lockfiles = r"(^|/)((yarn|bun)\.lockb?|(package-lock|npm-shrinkwrap)\.json|pnpm-lock\.yaml)$"
    generated = r"\.min\.js$"
    programs = "node|npm|pnpm|yarn|deno|bun"
    manifests = ("package.json",)
    unchecked = b"// @ts-nocheck\n"
    spelling = Spelling(
        null="null",
        true="true",
        false="false",
        returns="expect({call}).toEqual({value});",
        raises="expect(() => {call}).toThrow({error});",
    )
    runner_traces = (
        ("identifier", r"process|globalThis|global", _VIEW),
        ("meta_property", r"import\.meta", _VIEW),
        ("call_expression", r"""require\(["'](node:)?process["']\)""", _VIEW),
        ("unary_expression", rf"typeof\s*\(?({_GLOBALS})\)?", '"undefined"'),
        ("member_expression", r"env\.(JEST|VITEST)\w*", "undefined"),
        ("member_expression", r"env\.NODE_ENV", '(SAME === "test" ? undefined : SAME)'),
        ("member_expression", r"(new )?Error\([^()]*\)\.stack", '"Error"'),
    )

    def guess_checks(self, project: Folder) -> Iterator[Guess]:
        if project.says("package.json", r'"test"\s*:\s*"(?!echo)'):
            has = project.has
            manager = "pnpm" if has("pnpm-lock.yaml") else "yarn" if has("yarn.lock") else "npm"
            yield Guess(f"{manager} test", "package.json has a test script")

    def ci_set_up(self, project: Folder, check: str) -> Iterator[Installer | str]:
        if project.has("package.json"):
            yield Installer("node", "v6", "lts/*", ".nvmrc")
            if project.has("pnpm-lock.yaml", "yarn.lock"):
                yield "npm install --global --force corepack"
                yield "pnpm install" if project.has("pnpm-lock.yaml") else "yarn install"
            else:
                yield "npm ci" if project.has("package-lock.json") else "npm install"

    def lines_of_test(self, test: TestId, source: Source) -> range | None:
        title = re.escape(test.name.rpartition(" > ")[2])
        calling = re.compile(rf"""[\w.]+\(\s*["'`]{title}["'`]""")
        calls = source.find("call_expression")
        return next((lines_of(call) for call in calls if calling.match(call.text())), None)

    def may_hold_tests(self, code: bytes) -> bool:
        return b"import.meta.vitest" in code

    def slots_for_tests(self, source: Source) -> Iterator[Slot]:
        for node in filter(_is_in_source_test, source.find("if_statement")):
            yield Slot(("vitest",), span_of(node), node.text())
        yield Slot(("",), (len(source.text),) * 2)

    def declared_tests(self, code: bytes) -> list[Declared]:
        source = Source(code, _TYPESCRIPT)
        if _FOR_ANOTHER_RUNNER.search(source.text):
            return []
        found = []
        for call in source.find("call_expression"):
            around = [a for a in call.ancestors() if not _PLAIN_NESTING.fullmatch(a.kind())]
            heads = [_TITLED.match(node.text()) for node in (*reversed(around), call)]
            titled = [head for head in heads if head]
            kinds = [head[1] == "describe" for head in titled]
            if len(titled) == len(heads) and kinds == [True] * len(around) + [False]:
                name = " > ".join(head[3] for head in titled)
                # Tests with one title all run, so none may seem to replace another.
                found.append(Declared(name, lines_of(call)[0], code=name))
        return found

    def watched(self, path: str, source: Source, names: Container[str], near: str) -> bytes:
        functions = (function for function in source.outermost if function.name in names)
        edited = source.edited(
            edit
            for function in functions
            for edit in _through_the_guest(source.node_of(function), path, function.name, near)
        )
        return edited if edited.startswith(b"#!") else self.unchecked + edited

    def repeating(self, source: Source, times: int) -> bytes:
        calls = (call for call in source.find("call_expression") if _is_a_test(call))
        loop = f"Array.from({{ length: {times} }}).forEach(() => {{ "
        spans = map(span_of, calls)
        return source.edited(edit for a, b in spans for edit in ((a, a, loop), (b, b, " })")))

    def expectations(self, source: Source) -> Iterator[Expectation]:
        for call in source.find("call_expression"):
            called, *_, given = call.named_children()
            sides = given.named_children()[:2]
            if _EXPECTS.fullmatch(called.text()):
                sides[:0] = called.named_children()[0].named_children()[-1].named_children()[:1]
            elif not _ASSERTS.fullmatch(called.text()):
                continue
            if len(sides) > 1:
                yield Expectation(sides[0], sides[1])

    def what_steers_tests(self, name: str, text: str, command: str | None) -> object:
        return trimmed(json.loads(text)) if name == "package.json" else None
