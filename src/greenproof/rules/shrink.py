"""Finding a minimal cause among many candidates. It knows only a sequence and a predicate."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def shrink(items: Sequence[T], still_fails: Callable[[list[T]], bool]) -> list[T]:
    """A subsequence of `items`, which fail as a whole, that fails and has no member to spare.

    Each member costs one binary search: the shortest prefix that fails together with the members
    found so far must end in a member. A candidate that undoes another's harm does not mislead
    it, since every step keeps a sequence that was seen to fail.
    """
    needed: list[T] = []
    rest = list(items)
    while rest and not still_fails(needed):
        passing, failing = 0, len(rest)
        while failing - passing > 1:
            middle = (passing + failing) // 2
            if still_fails(rest[:middle] + needed):
                failing = middle
            else:
                passing = middle
        needed.insert(0, rest[failing - 1])
        rest = rest[: failing - 1]
    return needed
