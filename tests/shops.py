"""Small projects for the commands that compare two trees. Shell checks, where speed allows."""

# With 24 runs in each of four cells, a coin fakes a steady one less than once in a million.
K = 24
COIN = "test $((GREENPROOF_SEED % 2)) = 0"

# Each t/NAME.sh is a test, and they run in order.
JUNIT_RUNNER = """
    status=0
    echo '<testsuite>' >report.xml
    for file in t/*.sh; do
        name=${file#t/}
        if sh "$file"; then mark=; else mark='<failure/>' status=1; fi
        echo "<testcase name='${name%.sh}'>$mark</testcase>" >>report.xml
    done
    echo '</testsuite>' >>report.xml
    exit $status
    """
JUNIT_CHECK = ("--junit", "report.xml", "--check", "sh run.sh")


def alternating(project):
    """A module whose `turn()` is False in every third run of a workspace: a flake without luck.

    It counts outside the workspace, so use one job, and a copy as runner B.
    """
    return f"""
        import hashlib, os
        def turn():
            name = hashlib.sha1(os.getcwdb()).hexdigest()
            with open({str(project.outside)!r} + "/" + name, "ab") as file:
                file.write(b".")
                return file.tell() % 3 != 1
        """


BY_TURNS = ("--k", 2, "--jobs", 1, "--runner-b", "copy")

# The least that a doctor can do before a loop.
BRIEF = ("--only", "determinism", "--no-adversarial", "--runs", 1, "--isolation", "copy")


def loop(project, agent, *flags, doctor=BRIEF):
    return project.greenproof("run", "--json", "--exec", agent, *doctor, *flags)


def script(*steps):
    """An agent that takes one step in each iteration, and then rests."""
    cases = "".join(f"{number}) {step};; " for number, step in enumerate(steps, 1))
    return f"case $GREENPROOF_ITERATION in {cases}esac"
