"""What a change does, and whether its tests prove it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from greenproof.model.serialising import Internal, described
from greenproof.model.text import listing, plural


class Before(StrEnum):
    """What a new or edited test does without the change."""

    FAILS = "fails"
    PASSES = "passes"
    NEVER_RAN = "never_ran"


@dataclass(frozen=True)
class NewTest:
    test: str
    before: Before


@dataclass(frozen=True, kw_only=True)
class OfFunction:
    path: str
    function: str


@dataclass(frozen=True, kw_only=True)
class Difference(OfFunction):
    call: str
    old: str
    new: str
    pinned: Annotated[bool, described("A test fails when this function alone is undone.")]
    test: Annotated[str | None, described("One such test.")] = None
    line: Annotated[int, described("Where the function starts.")] = 1
    # An assertion of the new result, where the call can be written out.
    test_line: Internal[str] = ""

    def __str__(self) -> str:
        return f"{self.call} was {self.old}, and is now {self.new}"

    @property
    def noticed(self) -> str:
        return f"{self.test} fails without the change" if self.pinned else "no test notices"


@dataclass(frozen=True, kw_only=True)
class Compared(OfFunction):
    calls: Annotated[int, described("Made on both versions.")]


@dataclass(frozen=True, kw_only=True)
class NotCompared(OfFunction):
    reason: str


@dataclass(frozen=True)
class Proof:
    tests: Sequence[NewTest] = ()
    behaviour: Annotated[Sequence[Difference], described("A few for each function.")] = ()
    compared: Sequence[Compared] = ()
    not_compared: Sequence[NotCompared] = ()

    def count(self, before: Before) -> int:
        return sum(test.before is before for test in self.tests)

    @property
    def is_idle(self) -> bool:
        """The source changed, and nothing shows it: each new test passes either way."""
        is_shown = self.count(Before.FAILS) or any(each.pinned for each in self.behaviour)
        return bool(self.count(Before.PASSES)) and not is_shown

    @property
    def unnoticed(self) -> list[Difference]:
        return [each for each in self.behaviour if not each.pinned]

    @property
    def gaps(self) -> list[str]:
        """A sentence for each reason why some functions were not compared."""
        names: dict[str, list[str]] = {}
        for each in self.not_compared:
            names.setdefault(each.reason, []).append(each.function)
        return [f"Not compared ({reason}): {listing(these, 6)}." for reason, these in names.items()]

    def __str__(self) -> str:
        """What was shown and what was not, as a sentence. Empty where there is nothing to say."""
        parts = [self._of_tests(), self._of_behaviour()]
        if others := len(self.not_compared):
            parts.append(f"{plural(others, 'function')} {_was(others)} not compared")
        sentence = "; ".join(filter(None, parts))
        return f"{sentence[:1].upper()}{sentence[1:]}." if sentence else ""

    def _of_tests(self) -> str:
        if n := self.count(Before.FAILS):
            return f"{plural(n, 'new test')} {'fail' if n > 1 else 'fails'} without the change"
        n = self.count(Before.PASSES)
        does = "pass" if n > 1 else "passes"
        return f"{plural(n, 'new test')} {does} with or without the change" if n else ""

    def _of_behaviour(self) -> str:
        differing, unnoticed = map(_functions, (self.behaviour, self.unnoticed))
        if not differing:
            calls = sum(each.calls for each in self.compared)
            return f"no difference was found in {plural(calls, 'call')}" if calls else ""
        said = f"{plural(differing, 'function')} {'behave' if differing > 1 else 'behaves'}"
        which = f" {unnoticed} of them" if unnoticed < differing else ""
        return f"{said} differently" + f", and no test notices{which}" * bool(unnoticed)


def _functions(differences: Sequence[Difference]) -> int:
    return len({(each.path, each.function) for each in differences})


def _was(count: int) -> str:
    return "were" if count > 1 else "was"
