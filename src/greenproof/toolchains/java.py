"""Java, built by Maven or Gradle."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar
from xml.etree.ElementTree import Element, ParseError

from ast_grep_py import SgNode
from defusedxml.ElementTree import fromstring

from greenproof.model.test_id import TestId
from greenproof.toolchains.base import Declared, Folder, Guess, Installer, Toolchain
from greenproof.toolchains.java_builds import GRADLE_FILES, OUTPUTS, JavaBuilds
from greenproof.toolchains.source import C_OPERATORS, Language, Marking, Source, name_of

_ZEROS = {"boolean_type": "false", "integral_type": "0", "floating_point_type": "0"}
_TESTS = {"Test", "ParameterizedTest", "RepeatedTest"}
# Any other annotation may leave a test out on purpose.
_PLAIN = re.compile(r"\w*Test|Nested|DisplayName|\w+Source|Timeout|SuppressWarnings")
# What a build needs or publishes, and not how it tests. A test that is lost by it is still missed.
_NOT_ABOUT_TESTS = re.compile(
    r"dependencies|dependencyManagement|modules?|(pluginR|r)epositories|distributionManagement"
    r"|name|description|url|inceptionYear|organization|licenses|developers|contributors|scm"
    r"|issueManagement|ciManagement|mailingLists|reporting|revision"
    r"|maven\.compiler\.(release|source|target)|project\.build\.outputTimestamp|.*[vV]ersion.*"
)
_PACKAGING = re.compile(
    r"maven-(jar|war|source|javadoc|shade|assembly|gpg|install|deploy|release|site|bundle)-plugin"
    r"|(spring-boot|nexus-staging|central-publishing|versions|flatten|jib)-maven-plugin"
)
_LEVELS = re.compile("release|source|target")
_DEPENDENCY = r"\w*(?:[iI]mplementation|[aA]pi|[cC]ompile|[rR]untime|Processor|classpath)(?:Only)?"
# The same of Gradle's files. An `include` that is not indented names a project.
_GRADLE_NOISE = re.compile(
    rf"(?<![\w.]){_DEPENDENCY}[ (]+(?:platform|project|libs\.|group:|['\"])[^;{{}}\n]*"
    r"|^\s*(?:def |val |ext\.)?(?:[\w.]*[vV]ersion|group|description|\w+Compatibility)\b[^;{}\n]*"
    r"|^include\b[^;{}*\n]*$|(?:^|\s)(?://|#).*|\bversion[ (]+['\"][^'\"]*['\"]"
    r"|JavaLanguageVersion\.of\(\d+\)",
    re.MULTILINE,
)
_MARKER = """if (System.getProperty("NAME") == null) {
    System.setProperty("NAME", "");
    try (java.io.OutputStream gpNAME =
            new java.io.FileOutputStream(System.getenv("GREENPROOF_RUN") + "/reached", true)) {
        gpNAME.write("NAME\\n".getBytes("UTF-8"));
    } catch (java.io.IOException gpNAME) { gpNAME.getCause(); }
}"""


def _zero(declaration: SgNode) -> str:
    kind = declaration.field("type")
    return _ZEROS.get(str(kind and kind.kind()), "null")


def _empty_body(function: SgNode, old: str) -> str:
    result, body = function.field("type"), function.field("body")
    if function.kind() != "constructor_declaration" or not body:
        return f"return {_zero(function)};" if result and result.kind() != "void_type" else ";"
    calls = [n.text() for n in body.children() if n.kind() == "explicit_constructor_invocation"]
    finals = [
        f"this.{part.text()} = {_zero(field)};"
        for field in function.ancestors()[0].children()
        if field.kind() == "field_declaration" and re.search(r"\bfinal\b", field.text())
        for part in field.field_children("declarator")
        if re.search(rf"\b{re.escape(part.text())}\s*=(?!=)", old)
    ]
    return f"{{ {' '.join(' '.join(calls + finals).split())} }}"


_JAVA = Language(
    grammar="java",
    functions=("method_declaration", "constructor_declaration", "compact_constructor_declaration"),
    operations=("binary_expression", "assignment_expression", "update_expression"),
    swaps=C_OPERATORS,
    numbers=("decimal_integer_literal", "decimal_floating_point_literal"),
    booleans=("true", "false"),
    text=("string_fragment",),
    strings=("string_literal",),
    branches=("if_statement",),
    negation="(!{})",
    calls=("method_invocation", "object_creation_expression"),
    # A constructor that only hands on to another cannot be emptied, so no test could notice it.
    opaque=("annotation", "assert_statement", "explicit_constructor_invocation"),
    prose=("line_comment", "block_comment"),
    rejected=r"COMPILATION ERROR|Compilation fail(ure|ed)",
    empty_body=_empty_body,
    marking=Marking(
        marker=" ".join(_MARKER.split()),
        blocks=("block", "constructor_body", "switch_block_statement_group"),
        bare={"if_statement": "consequence"},
        refuses=lambda node: node.kind() in ("explicit_constructor_invocation", "switch_label"),
    ),
)


def _annotations(declaration: SgNode) -> set[str]:
    modifiers = (node for node in declaration.children() if node.kind() == "modifiers")
    names = (name_of(part) for node in modifiers for part in node.named_children())
    return {name.rpartition(".")[2] for name in names if name}


def _about_tests(element: Element, idle: re.Pattern[str] = _NOT_ABOUT_TESTS) -> list[object]:
    """The parts of a pom that could change how tests run."""
    found: list[object] = [*(element.text or "").split(), *element.items()]
    for child in element:
        tag = child.tag.rpartition("}")[2]
        if _PACKAGING.fullmatch(child.findtext("{*}artifactId", "").strip()):
            continue
        inner = _about_tests(child, _LEVELS if tag in ("configuration", "activation") else idle)
        is_idle = idle.fullmatch(tag) and not (idle is _LEVELS and len(child))
        found += [(tag, inner)] if inner and not is_idle else []
    return found


class Java(Toolchain):
    languages: ClassVar = {".java": _JAVA}
    framework = JavaBuilds
    keeps_reports = True
    # Helpers too, since all of a module's tests are compiled together.
    test_modules = (
        r"^(?!.*src/main/)(.*/)?(tests?|src/(it|test[A-Z]\w*|\w+Test))/.*\.(java|kt|groovy)$"
    )
    settings = (
        r"(^|/)(pom\.xml|[^/]*\.gradle(\.kts)?|(gradle|junit-platform)\.properties|testng\.xml"
        r"|\.mvn/(\w+\.config|extensions\.xml)|META-INF/services/org\.junit\.[^/]*)$"
    )
    new_parts = r"/(pom\.xml|build\.gradle(\.kts)?)$"
    build_files = r"^(buildSrc|build-logic)/|(^|/)((module|package)-info\.java$|src/jmh/)"
    lockfiles = r"(^|/)gradle\.lockfile$"
    programs = "java|mvn|gradle"
    manifests = ("pom.xml", *GRADLE_FILES)
    outputs = OUTPUTS
    # A daemon of the user's would build in the user's own folder. The third holds under --daemon.
    options: ClassVar = {
        "GRADLE_OPTS": "-Dorg.gradle.caching=false -Dorg.gradle.daemon=false "
        '"-Dorg.gradle.daemon.registry.base={run}/daemons" '
        "-Dorg.gradle.project.kotlin.compiler.execution.strategy=in-process"
    }
    runner_traces = (
        ("string_fragment", r"(?i).*(junit|testng|surefire|gradle\.test|test-classes).*", "q7919"),
    )

    def guess_checks(self, project: Folder) -> Iterator[Guess]:
        if project.has("pom.xml"):
            program = "./mvnw" if project.has("mvnw") else "mvn"
            yield Guess(f"{program} -q test", "it is a Maven project")
        if project.has("gradlew", *GRADLE_FILES):
            program = "./gradlew" if project.has("gradlew") else "gradle"
            yield Guess(f"{program} test", "it is a Gradle project")

    def ci_set_up(self, project: Folder, check: str) -> Iterator[Installer | str]:
        if guess := next(self.guess_checks(project), None):
            yield Installer("java", "v5", "21", ".java-version", (("distribution", "temurin"),))
            # Some plugins are downloaded only when tests run.
            yield f"{guess.command} || true"

    def lines_of_test(self, test: TestId, source: Source) -> range | None:
        # The file stands for its outer class.
        own = (f for f in source.outermost if f.name.split(".")[1:] == test.scopes)
        return next((function.lines for function in own), None)

    def declared_tests(self, code: bytes) -> list[Declared]:
        source, found = Source(code, _JAVA), []
        for function in source.outermost:
            node, (outer, *scopes) = source.node_of(function), function.name.split(".")
            marks = set().union(*map(_annotations, (node, *node.ancestors())))
            is_for_later = re.search(r"IT|Integration|Abstract", outer)
            if marks & _TESTS and all(map(_PLAIN.fullmatch, marks)) and not is_for_later:
                # Overloads all run, so none may seem to replace another.
                found.append(Declared(name := "::".join(scopes), function.lines[0], code=name))
        return found

    def what_steers_tests(self, name: str, text: str, command: str | None) -> object:
        if name.endswith((".gradle", ".gradle.kts", "gradle.properties")):
            return re.sub(r"dependencies\s*{\s*}|\s", "", _GRADLE_NOISE.sub("", text))
        with suppress(ParseError):
            if name == "pom.xml":
                return _about_tests(fromstring(text))
        return None

    def uses_the_source(self, test_code: str, modules: set[str]) -> bool:
        return True
