"""The parts of a test's id, and which test it means, however a runner or a report spells it."""

import difflib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from greenproof.model.errors import UsageError
from greenproof.model.text import listing

# As unittest prints a failure: the method, and then its class.
_UNITTEST = re.compile(r"(\w+) \(([\w.]+)\)")
_SEPARATORS = re.compile(r"\.(?:py|java|kt)(?=::|$)|[:/\\.#$>\u203a\s]+")


PARAMETERS = re.compile(r"\[.*\]$", re.DOTALL)


@dataclass(frozen=True)
class TestId:
    """The parts of `FILE::CLASS::FUNCTION[PARAMETERS]`, as which every runner's ids are written."""

    __test__ = False
    text: str

    @property
    def file(self) -> str:
        """From the runner's own root. Some runners name a package or a class instead."""
        return self.text.partition("::")[0]

    @property
    def name(self) -> str:
        """All that follows the file."""
        return self.text.partition("::")[2]

    @property
    def is_single(self) -> bool:
        """Else it stands for a whole file, such as one that could not be loaded."""
        return "::" in self.text

    @property
    def scopes(self) -> list[str]:
        """Its classes and its function. Parameters may hold the separator themselves."""
        return self.name.partition("[")[0].split("::")

    @property
    def function(self) -> str:
        return self.without_parameters.rpartition("::")[2]

    @property
    def without_parameters(self) -> str:
        if not self.name:
            return PARAMETERS.sub("", self.text)
        return f"{self.file}::{PARAMETERS.sub('', self.name)}"

    def is_in(self, path: str) -> bool:
        return f"/{path}".endswith(f"/{self.file}")


def by_file(tests: Iterable[str]) -> dict[str, list[str]]:
    files: dict[str, list[str]] = {}
    for test in tests:
        files.setdefault(TestId(test).file, []).append(test)
    return files


def are_single(tests: Iterable[str]) -> bool:
    """Whether a runner can be asked for each by name."""
    return all(TestId(test).is_single for test in tests)


def words_of(test: str) -> tuple[str, ...]:
    """What all spellings of an id have in common, though some lack the first words."""
    if found := _UNITTEST.fullmatch(test := test.strip()):
        test = f"{found[2].removesuffix(f'.{found[1]}')}.{found[1]}"
    owner, name = TestId(test).file, TestId(test).name
    # jest-junit gives the whole title as the class too.
    is_doubled = owner.strip() == name.strip() and not name.startswith("test_")
    plain, bracket, parameters = (name if is_doubled else test).partition("[")
    return (*filter(None, _SEPARATORS.split(plain)), *filter(None, [bracket + parameters]))


def candidates(spelled: str, known: Collection[str]) -> list[str]:
    """The best matches. More than one: it is ambiguous."""
    if spelled in known:
        return [spelled]
    wanted = words_of(spelled)
    by_words = [(words_of(test), test) for test in known if wanted and wanted[-1] in test]
    return (
        [test for words, test in by_words if words == wanted]
        or [test for words, test in by_words if words[-len(wanted) :] == wanted]
        # A report may start its ids from a folder further up.
        or [test for words, test in by_words if words[1:] and wanted[-len(words) :] == words]
    )


def resolve(spelled: str, known: Collection[str], where: str = "The check") -> str:
    found = candidates(spelled, known)
    if len(found) == 1:
        return found[0]
    if found:
        raise UsageError(f"{spelled} could mean {listing(found, 5)}.", "Give one of those ids.")
    if not known:
        raise UsageError(f"{where} gives no per-test results.", "Add --junit with its report.")
    start = words_of(spelled)
    cases = [test for test in known if start and start[-1] in words_of(test)[-2:]]
    near = cases or difflib.get_close_matches(spelled, list(known)[:2000], n=1)
    fix = f"Did you mean {listing(near)}?" if near else f"Its ids read like {next(iter(known))}."
    raise UsageError(f"{where} has no test {spelled}.", fix)
