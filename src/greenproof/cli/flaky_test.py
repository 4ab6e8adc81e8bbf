"""The commands of one flaky test's life."""

import sys
from pathlib import Path
from typing import Annotated

from greenproof.api import flaky_test
from greenproof.api import options as kinds
from greenproof.api.flaky_test import rerun
from greenproof.api.options import Options, RerunOptions
from greenproof.cli.ending import Ending, answered
from greenproof.cli.flags import argument, file_to_write, option, takes, write_file
from greenproof.cli.help import group
from greenproof.flakes import history as past
from greenproof.flakes import quarantining as quarantines
from greenproof.judge.excuses.quarantine import NAME
from greenproof.model.errors import Reason, UsageError
from greenproof.model.observation import describe_exit
from greenproof.model.text import plural
from greenproof.model.verdict import Verdict
from greenproof.report.console import Page
from greenproof.report.history import history_page, print_history, print_quarantine, say

history = group("Keep test results, and rank the flaky tests.")
quarantine = group("Let a test flake for a while.")
Test = Annotated[str, argument("TEST", "Its id, as the runner or its JUnit report spells it.")]


@takes(kinds.WhyOptions, "check", "from_", "time_budget", outputs=True)
def why(workdir: Path, options: Options, test: Test = "") -> Ending:
    """Make one test fail, and name the cause."""
    return Ending(flaky_test.why(workdir, test, options))


@takes(kinds.BisectOptions, "check", "good")
def bisect(workdir: Path, options: Options, test: Test) -> Ending:
    """Find the commit that made a test flaky."""
    return Ending(flaky_test.bisect(workdir, test, options))


@takes(kinds.ProofOptions, "check", "base")
def prove_fix(workdir: Path, options: Options, test: Test) -> Ending:
    """Show that a change has ended a test's flake."""
    return Ending(flaky_test.prove_fix(workdir, test, options))


@history.command("add")
@takes(kinds.IntakeOptions)
def add_reports(
    workdir: Path,
    options: Options,
    reports: Annotated[list[Path], argument("REPORT...", "JUnit XML files, or their folders.")],
) -> Ending:
    """Take in the reports of one commit."""
    keys = past.add(workdir, options.get("store"), reports, options.get("commit"))
    said = f"Added {plural(keys['added'], 'report')} of {keys['commit'][:10]}"
    said += f"; {keys['already_there']:,} had been added before." if keys["already_there"] else "."
    return answered(lambda: say(said), **keys)


@history.command()
@takes(kinds.HistoryOptions)
def merge(
    workdir: Path,
    options: Options,
    files: Annotated[list[Path], argument("FILE...", "Other histories.")],
) -> Ending:
    """Take in other histories. A run that both have counts once."""
    keys = past.merge(workdir, options.get("store"), files)
    return answered(lambda: say(f"Added {plural(keys['added'], 'run')}."), **keys)


@history.command()
@takes(kinds.HistoryOptions)
def show(
    workdir: Path,
    options: Options,
    html: Annotated[str | None, option("--html", "Also write a page.", "FILE")] = None,
) -> Ending:
    """Rank the tests that both passed and failed on one commit."""
    try:
        page = file_to_write(html) if html else None
    except ValueError as error:
        raise UsageError("Invalid value for '--html':", f"{error}.") from None
    keys = past.show(workdir, options.get("store"))
    if page:
        write_file(page, history_page(keys))
    return answered(lambda: print_history(keys), **keys)


@quarantine.command("add")
@takes(kinds.QuarantineOptions)
def add_test(workdir: Path, options: Options, test: Test) -> Ending:
    """The test still runs, but its flake does not block the gate."""
    entry = quarantines.add(workdir, test, options)
    said = f"{entry.test} is in quarantine until {entry.expires:%Y-%m-%d}."
    said += f" Commit {NAME}, which the gate asks a person to approve."
    return answered(lambda: say(said), quarantine=quarantines.listed(workdir))


@quarantine.command("list")
@takes()
def list_tests(workdir: Path) -> Ending:
    """Show each test in quarantine, with its owner and expiry."""
    entries = quarantines.listed(workdir)
    return answered(lambda: print_quarantine(entries), quarantine=entries)


@quarantine.command()
@takes()
def lift(workdir: Path, test: Test) -> Ending:
    """End a test's quarantine."""
    name = quarantines.lift(workdir, test)
    said = f"{name} is out of quarantine."
    return answered(lambda: say(said), lifted=name, quarantine=quarantines.listed(workdir))


@takes(RerunOptions, "check", "test", "repeat", "seed")
def rerun_check(workdir: Path, options: Options) -> Ending:
    """Run the check on a snapshot under given conditions. Exits 1 if it fails."""
    result = rerun(workdir, options)

    def show() -> None:
        page, subject = Page(sys.stdout), result.focus or "The check"
        page.quote(result.output, indent=0, lines=slice(-200, None))
        if result.went_wrong:
            how = describe_exit(result.last.exit_code)
            page.line((f"{subject} failed in run {result.runs:,} ({how}).", "bold red"))
        else:
            page.line((f"{subject} passed in {plural(result.runs, 'run')}.", "bold green"))

    keys = {"tree": result.tree, "runs": result.runs, "check_exit": result.last.exit_code}
    return Ending(
        Verdict(reason=Reason.CHECK_FAILED if result.went_wrong else None, result=keys), show
    )
