"""Results from pytest or unittest, read from the events that the guest writes."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from greenproof.guest.plan import EVENTS_FILE, SEEDS_FILE
from greenproof.model.conditions import Conditions
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.findings import AT_SITES, Dimension
from greenproof.model.observation import Obstacle, Outcome, Results, Suite
from greenproof.model.test_id import TestId
from greenproof.toolchains.base import NO_TESTS, Site, Traits

_SOURCE = "pytest"
_TO_REACH = (
    "use Python 3.8 and pytest 6.1 or newer, without -I, -E or -S, and pass on PYTHONPATH and "
    "the GREENPROOF_ variables"
)
_USAGE_ERROR, _NOTHING_COLLECTED = 4, 5
_VARIED = (*AT_SITES, Dimension.RANDOM_SEED, Dimension.HASH_SEED)
_DIRECT = re.compile(
    r"(\w+=\S* )*(\S*/)?(pytest|py\.test|(python|pypy)[\d.]* (-[^mc]\S* |[a-z:]\S* )*-m pytest) "
)
_LAUNCHER = re.compile(r"""\s*((\w+=\S*\s+)*.*?py\.?test['"]?)(\s|$)""")


def direct_words(command: str) -> list[str] | None:
    """The words of a command that is pytest and nothing else."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return None
    if "\n" in command.strip() or any(word and not word.strip("();<>|&") for word in words):
        return None
    squeezed = "".join(re.sub(r"\s", "_", word) + " " for word in words)
    return words if _DIRECT.match(squeezed) else None


def split_direct(command: str) -> tuple[str, list[str]] | None:
    """A direct call of pytest, as the shell text that starts pytest and the words after it."""
    found = direct_words(command) and _LAUNCHER.match(command)
    return (found[1], shlex.split(command[found.end() :])) if found else None


def commands_for(command: str, suite: Suite, order: Sequence[str]) -> Iterator[str]:
    """Plain commands that may run those tests in that order, the shortest first."""
    if not (direct := split_direct(command)):
        return
    launcher, arguments = direct
    tests = [_from_workdir(test, suite.root) for test in order]
    in_order = ["-p", "no:randomly"] if suite.shuffles or "no:randomly" in command else []
    in_order += ["-n0"] if suite.uses_xdist else []
    options = [word for word in arguments if word not in suite.arguments]
    for words in dict.fromkeys(((), tuple(options))):
        yield f"{launcher} {shlex.join([*words, *in_order, *tests])}"


def _from_workdir(test: str, root: str) -> str:
    """A test's id starts at pytest's root folder, and an argument at the workdir."""
    file = TestId(test).file
    return posixpath.normpath(posixpath.join(root, file)) + test.removeprefix(file)


class Pytest:
    traits: ClassVar = {
        _SOURCE: Traits(
            title="pytest",
            summary=r"(^|= |: )(\d+ \w+, )*\d+ (passed|failed|skipped|xfailed)"
            r"(, \d+ [\w ]+)* in [\d.]+ ?s",
            to_reach=_TO_REACH,
            also_heard_as=("unittest", "python"),
            takes_an_order=True,
            varies=_VARIED,
            forgives=True,
        ),
        "unittest": Traits(
            title="unittest",
            summary=r"(^|: )Ran [1-9]\d* tests? in [\d.]+s$",
            to_reach=_TO_REACH,
            also_heard_as=(_SOURCE, "python"),
            shuffles=True,
            one_process=True,
            varies=_VARIED,
            forgives=True,
        ),
        # Both of those in one check.
        "python": Traits(varies=(Dimension.RANDOM_SEED, Dimension.HASH_SEED)),
    }

    def before_run(self, site: Site) -> None:
        for name in (EVENTS_FILE, SEEDS_FILE):
            (site.run_folder / name).unlink(missing_ok=True)

    def variables(self, site: Site, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        """The guest reads the plan file."""
        return {}

    def results(self, site: Site, exit_code: int | None) -> Results | None:
        results = Results(source=_SOURCE)
        started, sessions, unended = False, 0, 0
        status = None
        for kind, *fields in _events(site):
            started = True
            if kind == "session":
                sessions += 1
                results.source = (
                    fields[0] if sessions == 1 or results.source == fields[0] else "python"
                )
            elif kind == "begin":
                unended += 1
            elif kind == "suite":
                results.suite = _suite(fields[0])
            elif kind == "start":
                results.tests.setdefault(fields[0], Outcome.UNFINISHED)
            elif kind == "test":
                _record(results, fields[0], Outcome(fields[1]), fields[2], exit_code == 0)
                results.seconds[fields[0]] = max([0, *fields[3:]])
            elif kind == "input":
                found = None if fields[1] is None else bytes.fromhex(fields[1])
                results.inputs.setdefault(fields[0], found)
            elif kind == "end":
                status, unended = fields[0], unended - 1
                results.cut_short |= fields[1]
            elif kind == "foreign":
                raise GreenproofError(
                    Reason.WORKSPACE_INVALID,
                    f"The check loaded {fields[0]} from your own folder, not from the snapshot.",
                    "Remove the absolute path that leads there, or use --isolation sandbox.",
                )
        if exit_code == 0:
            _name_an_early_end(results, is_unended=unended > 0)
        if sessions > 1:
            results.suite = None
        if not results.tests or status == exit_code == _NOTHING_COLLECTED:
            results.obstacle = _why_no_tests(exit_code if status is None else status)
        return results if started else None


def _name_an_early_end(results: Results, *, is_unended: bool) -> None:
    running = [test for test, how in results.tests.items() if how is Outcome.UNFINISHED]
    for test in running or ["."] * is_unended:
        results.tests[test] = Outcome.UNFINISHED
        results.failures[test] = (
            "The run ended early here, and the check exited 0, as it does after os._exit or exec. "
            "The tests after this point never ran."
        )


def _suite(facts: dict[str, Any]) -> Suite:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in facts.items()}
    fields["ordered"] = frozenset(fields["ordered"])
    return Suite(**fields)


def _events(site: Site) -> Iterator[list[Any]]:
    path = site.run_folder / EVENTS_FILE
    if path.exists():
        with path.open("rb") as lines:
            # A kill can cut the last line short.
            yield from (json.loads(line) for line in lines if line.endswith(b"]\n"))


def _record(results: Results, test: str, outcome: Outcome, failure: str, green: bool) -> None:
    earlier = results.tests.get(test, Outcome.UNFINISHED)
    if not outcome.is_wrong and earlier in (Outcome.FAILED, Outcome.ERROR, Outcome.RETRIED):
        # A second session ran it again, as in `pytest || pytest --lf`.
        outcome = Outcome.RETRIED if green else earlier
    results.tests[test] = outcome
    if failure:
        results.failures[test] = failure


def _why_no_tests(status: int | None) -> Obstacle:
    if status in (0, _NOTHING_COLLECTED):
        return NO_TESTS
    if status == _USAGE_ERROR:
        return Obstacle("pytest refused its arguments.", "Run it by hand and correct them.")
    return Obstacle("pytest stopped before it ran any test.", "Run it by hand to see why.")
