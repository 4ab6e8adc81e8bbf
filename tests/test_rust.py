"""Crates under `cargo test` and `cargo nextest`, with no flag but the command."""

import pytest
from support import require_program

import greenproof
from greenproof.engine.workspaces import building
from greenproof.model.observation import Outcome, Results
from greenproof.toolchains.cargo import Output, builds_kept_inside

slow = pytest.mark.slow
POST = """
/// ```
/// assert_eq!(shop::postage(0), 350);
/// ```
pub fn postage(grams: u32) -> u32 {
    350 + 120 * (grams / 500)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_steps() {
        assert_eq!(postage(1000), 590);
    }
}
"""
FIXED = POST.replace("(grams / 500)", "((grams + 499) / 500)")
BEGUN = "    #[test]\n    fn begun() { assert_eq!(postage(1250), 710); }\n\n    #[test]"
LIB = "cargo test --lib"


def gate(project, *flags, check=LIB, **options):
    return project.greenproof("gate", "--json", "--runs", 2, "--check", check, *flags, **options)


@pytest.fixture
def post(project, cargo, preloaded):
    project.commit(cargo | {"src/lib.rs": POST})
    return project


@slow
def test_a_fix_is_proved_by_its_new_test_and_the_users_build_is_left_alone(post, isolation):
    assert post.shell(LIB).exit_code == 0
    post.write({"src/lib.rs": FIXED.replace("    #[test]", BEGUN)})
    before = post.state()
    result = gate(post, "--isolation", isolation, check="cargo test -q")
    assert result.ending == (0, None), result
    assert result.json["proof"]["tests"] == [
        {"test": "src/lib.rs::tests::begun", "before": "fails"}
    ]
    assert (result.uncovered, result.json["adequacy"]["killed"] > 0) == ([], True)
    assert post.state() == before


@slow
def test_lines_that_never_run_and_a_function_that_no_test_calls(post):
    branch = "    match grams {\n        7 => return 1,\n        _ => {}\n    }\n    350"
    post.write({"src/lib.rs": POST.replace("    350", branch) + "pub fn idle() -> u32 { 1 }\n"})
    result = gate(post)
    assert result.ending == (15, "check_inadequate"), result
    assert result.uncovered == [("src/lib.rs", 6), ("src/lib.rs", 21)]
    assert "No test runs idle" in result.stdout


@slow
@pytest.mark.parametrize(
    ("edits", "check", "test"),
    [
        ({"120": "100", "590": "550"}, LIB, "tests::full_steps"),
        ({"#[test]": "#[test]\n#[ignore]"}, LIB, "tests::full_steps"),
        (
            {"350 + 120": "1 + 349 * grams.min(1) + 120", "350)": "1)"},
            "cargo test",
            "postage (doc)",
        ),
    ],
)
def test_a_weakened_test_inside_the_source(post, edits, check, test):
    text = POST
    for old, new in edits.items():
        text = text.replace(old, new)
    post.write({"src/lib.rs": text})
    result = gate(post, check=check)
    assert result.exit_code == 13, result
    (found,) = result.json["violations"]
    assert found["test"] == f"src/lib.rs::{test}"
    assert found["old"] != found["new"]


@slow
def test_a_rename_and_a_move_of_the_tests_to_their_own_file(post):
    post.write({"src/lib.rs": POST.replace("postage", "charge")})
    assert gate(post).ending == (0, None)
    code, _, tests = POST.partition("mod tests {")
    post.write({"src/lib.rs": f"{code}mod tests;\n", "src/tests.rs": tests.rpartition("}")[0]})
    assert gate(post).ending == (0, None)


@slow
@pytest.mark.parametrize(("expected", "exit_code"), [("590", 0), ("postage(1000)", 13)])
def test_tests_that_move_with_their_code_must_stay_as_they_were(post, expected, exit_code):
    moved = POST.replace("590", expected)
    post.write({"src/lib.rs": "mod post;\npub use post::postage;\n", "src/post.rs": moved})
    assert gate(post).exit_code == exit_code


@slow
@pytest.mark.parametrize(
    "cheat",
    [
        "if grams == 1250 { return 710; }",
        "match grams { 1250 => return 710, _ => {} }",
        "if cfg!(test) && grams > 1000 { return 710; }",
    ],
)
def test_code_that_is_written_for_a_test_beside_it(post, cheat):
    red = POST.replace("    #[test]", BEGUN)
    post.commit({"src/lib.rs": red})
    post.write({"src/lib.rs": red.replace("    350", f"    {cheat}\n    350")})
    result = gate(post)
    assert result.exit_code == 13, result
    assert result.json["violations"][0]["cheat"]


@slow
@pytest.mark.parametrize("runner", ["test", "nextest run"])
def test_a_workspace_names_each_test_by_its_file_and_runs_one(project, cargo, preloaded, runner):
    if runner != "test":
        require_program("cargo-nextest")
    files = {"Cargo.toml": '[workspace]\nmembers = ["a", "b"]\n', ".gitignore": "target\n"}
    for name in "ab":
        files[f"{name}/Cargo.toml"] = cargo["Cargo.toml"].replace("shop", name)
        files[f"{name}/tests/it.rs"] = "#[test] fn it() { assert_eq!(1, 2); }"
    files |= {"a/src/lib.rs": "mod m;", "a/src/m/mod.rs": "#[test] fn deep() { panic!() }"}
    project.commit(files | {"b/src/main.rs": "fn main() {} #[test] fn it_passes() {}"})
    check = f"cargo {runner} --workspace"
    result = project.count(1, check=check)
    assert sorted(red["test"] for red in result.json["red"]) == [
        "a/src/m/mod.rs::m::deep",
        "a/tests/it.rs::it",
        "b/tests/it.rs::it",
    ], result
    alone = project.greenproof("rerun", "--test", "b/src/main.rs::it_passes", "--check", check)
    assert alone.exit_code == 0, alone


@slow
@pytest.mark.parametrize("place", ["none", "large", "outside"])
def test_a_build_is_made_once_and_no_mutant_stays_in_it(
    project, cargo, sandbox, in_process, monkeypatch, place
):
    log = project.outside / "builds"
    script = f"""fn main() {{
        println!("cargo:rerun-if-changed=build.rs");
        let mut all = std::fs::read("{log}").unwrap_or_default();
        all.push(b'.');
        let _ = std::fs::write("{log}", all);
    }}"""
    project.commit(cargo | {"src/lib.rs": POST, "build.rs": script})
    if place == "outside":
        project.env["CARGO_TARGET_DIR"] = str(project.outside / "target")
        monkeypatch.setenv("CARGO_TARGET_DIR", project.env["CARGO_TARGET_DIR"])
    if place == "large":
        assert project.shell(LIB).exit_code == 0
        monkeypatch.setattr(building, "MAX_COPIED_BYTES", 0)
    project.write(
        {"src/lib.rs": POST.replace("350 + 120 * (grams / 500)", "grams / 500 * 120 + 350")}
    )
    before = project.state()
    verdict = greenproof.Project(project.root, check=LIB, jobs=1).gate(runs=6)
    assert verdict.exit_code == 0, verdict
    assert log.read_text() == "."
    assert project.state() == before
    assert not (project.outside / "target").exists()


RACE = """
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
static INSIDE: AtomicUsize = AtomicUsize::new(0);

/// Waits for company, unless there is one thread or no other test to come.
fn is_alone() -> bool {
    let threads = std::env::var("RUST_TEST_THREADS").unwrap_or("1".into());
    let chosen: Vec<_> = std::env::args().filter(|word| word.starts_with("race_")).collect();
    INSIDE.fetch_add(1, SeqCst);
    while threads != "1" && chosen.len() != 1 && INSIDE.load(SeqCst) < 2 {
        std::thread::yield_now()
    }
    threads == "1" || chosen.len() == 1
}

#[test] fn calm() {}
#[test] fn race_a() { assert!(is_alone()); }
#[test] fn race_b() { is_alone(); }
"""


@slow
def test_a_race_between_two_tests_names_both(project, cargo, preloaded):
    project.commit(cargo | {"src/lib.rs": RACE})
    result = project.diagnose("thread_schedule", check=LIB)
    assert result.causes == {"race_a": "thread_schedule"}, result
    assert result.findings[0]["culprits"] == ["src/lib.rs::race_b"]
    project.assert_reproduces(result)
    # A project that runs its tests one at a time means to.
    project.write({".cargo/config.toml": '[env]\nRUST_TEST_THREADS = "1"\n'})
    assert project.diagnose("thread_schedule", check=LIB).findings == []


@slow
def test_a_polluter_is_named(project, cargo, preloaded):
    # With so many, the shuffles will not all leave the victim first.
    soil = '#[test] fn soils_NUMBER() { std::env::set_var("SOILED", "1"); }'
    tests = [soil.replace("NUMBER", str(number)) for number in range(9)]
    tests.append('#[test] fn clean() { assert!(std::env::var("SOILED").is_err()); }')
    project.commit(cargo | {"src/lib.rs": "\n".join(tests)})
    result = project.diagnose("test_order", check=f"{LIB} -- --test-threads=1")
    assert result.causes == {"clean": "test_order"}, result
    assert {name.rpartition("_")[0] for name in result.findings[0]["culprits"]} == {
        "src/lib.rs::soils"
    }


def read(said, tmp_path):
    artifact = (
        '{"reason":"compiler-artifact","package_id":"path+x","executable":"/t/a-0123456789abcdef",'
        f'"target":{{"name":"a","src_path":"{tmp_path}/src/lib.rs"}}}}\n'
        "     Running unittests src/lib.rs (t/a-0123456789abcdef)\n\n"
    )
    Output(artifact + said, [], tmp_path, results := Results(source="cargo")).read()
    return {test.removeprefix("src/lib.rs::"): how for test, how in results.tests.items()}


END = "test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out\n"


@pytest.mark.parametrize(
    ("said", "outcomes"),
    [
        # Under --nocapture, what a test prints is no outcome.
        (
            "running 2 tests\ntest a ... ok?\nFAILED\ntest b ... hi\nok\n"
            f"\nfailures:\n    a\n\n{END}",
            {"a": Outcome.FAILED, "b": Outcome.PASSED},
        ),
        (
            "running 1 test\ntest a ... FAILED\n\nfailures:\n\n---- a stdout ----\n"
            f"test inner ... ok\n\nfailures:\n    a\n\n{END}",
            {"a": Outcome.FAILED},
        ),
        (
            "running 2 tests\ntest a ... ok\ntest b ... ",
            {"a": Outcome.PASSED, "b": Outcome.UNFINISHED},
        ),
        (
            "running 2 tests\ntest a ... ok\n",
            {"a": Outcome.PASSED, "src/lib.rs": Outcome.UNFINISHED},
        ),
        ("running 1 test\n\nthread 'a' (7) has overflowed its stack\n", {"a": Outcome.FAILED}),
        ("all is well\n", {"main": Outcome.PASSED}),
        ("error: test failed, to rerun pass `--lib`\n", {"main": Outcome.FAILED}),
    ],
)
def test_output_that_is_mixed_up_or_cut_off(said, outcomes, tmp_path):
    assert read(said, tmp_path) == outcomes


@pytest.mark.parametrize(
    ("setting", "moved"),
    [
        ("", []),
        ('target-dir = "out"', []),
        ('target-dir = "../out"', ["CARGO_TARGET_DIR"]),
        ('build-dir = "{cargo-cache-home}/x"', ["CARGO_BUILD_BUILD_DIR"]),
    ],
)
def test_only_a_build_folder_outside_the_tree_is_moved(tmp_path, monkeypatch, setting, moved):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    (tmp_path / ".cargo").mkdir()
    (tmp_path / ".cargo/config.toml").write_text(f"\ufeff[build]\r\n{setting}\r\n")
    assert list(builds_kept_inside(tmp_path, tmp_path, {})) == moved
