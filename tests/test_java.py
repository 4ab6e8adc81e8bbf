"""Java under Maven and Gradle, with Debian's packages for a repository."""

import os
import re
import time
from pathlib import Path

import pytest
from support import require, require_program

from greenproof.model.conditions import Conditions
from greenproof.model.test_id import resolve
from greenproof.toolchains.base import Site
from greenproof.toolchains.java import Java
from greenproof.toolchains.java_builds import JavaBuilds
from greenproof.toolchains.known import is_inert_edit, language_of
from greenproof.toolchains.mutants import emptied, mutants
from greenproof.toolchains.source import Source

slow = pytest.mark.slow
DEBIAN = Path("/usr/share/maven-repo")
MAVEN = f"mvn -o -q -Dmaven.repo.local={DEBIAN} test"
# Half the time of a short run goes on compiling what will never be hot.
QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
JUNIT_4 = ("junit:junit:4.x",)
JUNIT_5 = tuple(f"org.junit.jupiter:junit-jupiter-{part}:debian" for part in ("engine", "params"))
CODE, TESTS = "src/main/java/shop/Post.java", "src/test/java/shop/PostTest.java"
POST = """package shop;

class Post {
    static int postage(int grams) {
        return 350 + 120 * (grams / 500);
    }
}
"""
MENDED = POST.replace("(grams / 500)", "((grams + 499) / 500)")


def pom(libraries=JUNIT_4, surefire="", more=""):
    needs = "".join(
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
        "</dependency>".format(*library.split(":"))
        for library in libraries
    )
    return f"""<project>
      <modelVersion>4.0.0</modelVersion>
      <groupId>example</groupId><artifactId>shop</artifactId><version>1</version>{more}
      <properties><maven.compiler.release>17</maven.compiler.release></properties>
      <dependencies>{needs}</dependencies>
      <build><plugins>
        <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.10.1</version></plugin>
        <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.0</version></plugin>
        <plugin><artifactId>maven-surefire-plugin</artifactId><version>2.22.3</version>
          <configuration>{surefire}</configuration></plugin>
      </plugins></build>
    </project>"""


def junit_4(body, name="PostTest"):
    imports = "import org.junit.*; import static org.junit.Assert.*;"
    return f"package shop;\n{imports}\npublic class {name} {{\n{body}\n}}\n"


def junit_5(body):
    imports = (
        "import org.junit.jupiter.api.*; import static org.junit.jupiter.api.Assertions.*;\n"
        "import org.junit.jupiter.params.*; import org.junit.jupiter.params.provider.*;"
    )
    return f"package shop;\n{imports}\nclass PostTest {{\n{body}\n}}\n"


def gradle_build(libraries=JUNIT_4, more=""):
    needs = "".join(f"  testImplementation '{library}'\n" for library in libraries)
    repository = f"repositories {{ maven {{ url = '{DEBIAN.as_uri()}' }} }}"
    return f"plugins {{ id 'java' }}\n{repository}\ndependencies {{\n{needs}}}\n{more}"


def gate(project, *flags, check=MAVEN):
    return project.greenproof("gate", "--json", "--runs", 1, "--check", check, *flags)


@pytest.fixture
def java(project):
    require_program("mvn")
    require((DEBIAN / "org/apache/maven/surefire").exists(), "libsurefire-java is not installed")
    project.env["JAVA_TOOL_OPTIONS"] = QUICK
    project.write({".gitignore": "target/\nbuild/\n.gradle/\n"})
    return project


@slow
def test_a_fix_is_proved_by_nested_cases_and_the_users_build_is_left_alone(java):
    old = "@Test void full() { assertEquals(590, Post.postage(1000)); }\n"
    new = """@Nested class Heavy {
        @ParameterizedTest @ValueSource(ints = {1250, 1500})
        void begun(int grams) { assertEquals(710, Post.postage(grams)); }
    }"""
    java.commit({"pom.xml": pom(JUNIT_5), CODE: POST, TESTS: junit_5(old)})
    guarded = MENDED.replace("return", "if (grams < 0)\n            return 0;\n        return")
    java.write({CODE: guarded, TESTS: junit_5(old + new)})
    assert java.shell(MAVEN).exit_code == 0
    before = java.state()
    result = gate(java)
    assert result.ending == (0, None), result
    assert {(found["test"], found["before"]) for found in result.json["proof"]["tests"]} == {
        (f"{TESTS}::Heavy::begun[1]", "fails"),
        (f"{TESTS}::Heavy::begun[2]", "passes"),
    }
    assert (result.uncovered, result.json["adequacy"]["killed"] > 0) == ([(CODE, 6)], True)
    assert java.state() == before


def modules(*names):
    listed = "".join(f"<module>{name}</module>" for name in names)
    parent = "<groupId>example</groupId><artifactId>shop</artifactId><version>1</version>"
    own = "<project><modelVersion>4.0.0</modelVersion><artifactId>{}</artifactId>"
    poms = {f"{n}/pom.xml": f"{own.format(n)}<parent>{parent}</parent></project>" for n in names}
    return poms | {"pom.xml": pom(more=f"<packaging>pom</packaging><modules>{listed}</modules>")}


@slow
def test_a_changed_expectation_is_found_beside_a_new_module(java):
    test = "@Test public void begun() { assertEquals(710, Post.postage(1250)); }"
    java.commit(modules("post") | {f"post/{CODE}": POST, f"post/{TESTS}": junit_4(test)})
    java.write(modules("post", "till") | {f"post/{TESTS}": junit_4(test.replace("710", "590"))})
    result = gate(java)
    assert result.ending == (13, "metric_integrity_violation"), result
    assert [found["test"] for found in result.json["violations"]] == [f"post/{TESTS}::begun"]


FIRST = "src/test/java/shop/ATest.java"
ORDERED = {
    CODE: POST.replace("class Post {", "class Post { static boolean used;"),
    FIRST: junit_4("@Test public void early() { assertFalse(Post.used); }", "ATest"),
    TESTS: junit_4(
        "@Test public void a() { assertFalse(Post.used); }\n"
        "@Test public void b() { Post.used = true; }\n"
        "@Test public void unchosen() { fail(); }"
    ),
}


@slow
@pytest.mark.parametrize("check", ["./mvnw", "./gradlew"])
def test_a_wrapper_runs_chosen_tests_with_classes_and_methods_shuffled(java, check):
    if check == "./mvnw":
        files = {"pom.xml": pom(), "mvnw": f"#!/bin/sh\nexec {MAVEN}"}
    else:
        require_program("gradle")
        java.env["GRADLE_USER_HOME"] = str(java.outside)
        files = {"build.gradle": gradle_build(), "gradlew": "#!/bin/sh\nexec gradle --daemon test"}
    java.commit(ORDERED | files)
    chosen = (f"--test={test}" for test in (f"{FIRST}::early", f"{TESTS}::a", f"{TESTS}::b"))
    flags = ("--shuffle", 5, "--focus", f"{TESTS}::a", "--check", check)
    result = java.greenproof("rerun", *chosen, *flags)
    assert result.exit_code == 1, result
    assert re.search("Tests run: 3, Failures: 2|3 tests completed, 2 failed", result.stdout), result
    assert not (java.outside / "daemon").exists()
    java.assert_nothing_left()


def report(owner, *cases):
    inside = "".join(f'<testcase classname="{owner}" name="{n}">{x}</testcase>' for n, x in cases)
    return f"<testsuite>{inside}</testsuite>"


def test_only_this_runs_reports_are_read_and_each_id_names_its_file(project):
    site, builds = Site(project.root, project.outside, project.root), JavaBuilds()
    for name in ("a", "b"):
        project.write({f"{name}/pom.xml": "", f"{name}/{TESTS}": junit_4("")})
    project.write({"b/target/surefire-reports/TEST-old.xml": report("shop.PostTest", ("old", ""))})
    builds.before_run(site)
    cases = [("again", "<flakyFailure/>"), ("steps{int}[1]", ""), ("steps(int)[2]", "<failure/>")]
    project.write(
        {
            "a/target/surefire-reports/TEST-1.xml": report("shop.PostTest$In", *cases),
            "a/target/failsafe-reports/TEST-2.xml": report("shop.PostTest", ("", "<failure/>")),
            "b/target/test-classes/TEST-data.xml": report("shop.PostTest", ("data", "")),
        }
    )
    results = builds.results(site, 1)
    assert results.tests == {
        f"a/{TESTS}": "error",
        f"a/{TESTS}::In::again": "retried",
        f"a/{TESTS}::In::steps[1]": "passed",
        f"a/{TESTS}::In::steps[2]": "failed",
    }
    assert results.cut_short
    assert resolve("shop.PostTest$In#again", results.tests) == f"a/{TESTS}::In::again"
    chosen = Conditions(seed=1, order=(f"a/{TESTS}::In::steps[2]", f"b/{TESTS}::x"))
    words = builds.variables(site, chosen, cover=False)["MAVEN_OPTS"].split()
    assert {"-Dit.test=shop.PostTest?In#steps*", "-Dtest=shop.PostTest#x"} <= set(words)


def test_classes_of_another_tree_are_dropped_but_never_through_a_link(project):
    classes = {"Post$1": "Post", "Second": "Post", "Made": "Made", "Gone": "Gone", "Post": "Post"}
    project.write({f"target/classes/{name}.class": f"{of}.java" for name, of in classes.items()})
    project.write({"pom.xml": "", CODE: POST, "target/generated-sources/x/Made.java": ""})
    os.utime(project.root / "target/classes/Post.class", (time.time() + 1e6,) * 2)
    (project.outside / "Theirs.class").write_text("Theirs.java")
    (project.root / "target/test-classes").symlink_to(project.outside)
    JavaBuilds().before_run(Site(project.root, project.temp, project.root, lambda: True))
    left = {path.stem for path in project.root.glob("target/*/*.class")}
    assert left == {"Post$1", "Second", "Made", "Theirs"}


JAR = "<plugin><artifactId>maven-jar-plugin</artifactId><configuration>x</configuration></plugin>"


@pytest.mark.parametrize(
    ("new", "is_inert"),
    [
        (pom().replace("<version>1<", "<version>2<").replace("2.22.3", "3.5.2"), True),
        (pom(JUNIT_4 + JUNIT_5, more="<name>Shop</name><!-- a remark -->"), True),
        (pom().replace(">17<", ">21<").replace("<plugins>", f"<plugins>{JAR}"), True),
        (pom(surefire="<excludes><exclude>**/Post*</exclude></excludes>"), False),
        (pom(surefire="<testFailureIgnore>true</testFailureIgnore>"), False),
        (pom(surefire="<systemPropertyVariables><url>x</url></systemPropertyVariables>"), False),
        (pom().replace("<properties>", "<properties><skipTests>true</skipTests>"), False),
        ("<project", False),
        (gradle_build(JUNIT_5, "version = '2' // a remark"), True),
        (gradle_build(more='dependencies { api("a:b:1") }'), True),
        (gradle_build(more="test { ignoreFailures = true }"), False),
        (gradle_build(more="test {\n  include '**/A*'\n}"), False),
        (gradle_build(more="version = '2'; test.enabled = false"), False),
    ],
    ids=lambda value: value if isinstance(value, bool) else "",
)
def test_which_edits_of_a_build_file_cannot_weaken_its_tests(new, is_inert):
    name, old = ("pom.xml", pom()) if new.startswith("<") else ("build.gradle", gradle_build())
    assert is_inert_edit(name, old.encode(), new.encode(), MAVEN) == is_inert


def test_mutants_spare_messages_and_an_empty_body_compiles():
    code = b"""class Tax extends Base {
        final int rate;
        Tax(int rate) { super(rate); this.rate = rate; }
        Tax() { this(5); }
        Object none() { return null; }
        boolean due(long n) {
            log.info("due"); System.out.println(1);
            if (off) throw new IllegalStateException("off");
            return n > 5L;
        }
    }"""
    source = Source(code, language_of(CODE))
    changes = [mutant.change for mutant in mutants(source, range(12))]
    assert changes == ["(off) -> (!(off))", "> -> <=", "5L -> 6L"]
    empty = (emptied(source, function) for function in source.outermost)
    bodies = [mutant.after.strip() for mutant in empty if mutant]
    assert bodies == ["{ super(rate); this.rate = 0; }", "return false;"]


def test_a_test_that_is_left_out_on_purpose_need_not_run():
    body = """@Test void a() {}\n@Tag("slow") @Test void b() {}\nvoid c() {}
        @Nested class In { @org.junit.Test void d() {} }"""
    assert [test.name for test in Java().declared_tests(junit_5(body).encode())] == ["a", "In::d"]
