"""Tests that lie inside a source file: putting one version's tests on another version's code."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from greenproof.toolchains.base import Slot
from greenproof.toolchains.known import is_code, is_of_tests, language_of, toolchain_of
from greenproof.toolchains.source import MAX_BYTES, Source


@lru_cache(64)
def _slots(path: str, data: bytes) -> tuple[Source, dict[tuple[str, ...], Slot]]:
    source = Source(data if len(data) <= MAX_BYTES else b"", language_of(path))
    slots: dict[tuple[str, ...], Slot] = {}
    for slot in () if is_of_tests(path) else toolchain_of(path).slots_for_tests(source):
        key = slot.key
        while key in slots:
            key = (*key[:-1], f"{key[-1]}'")
        slots[key] = slot
    return source, slots


def inline_tests(path: str, data: bytes) -> dict[tuple[str, ...], str]:
    """`path` is from the workdir."""
    if not toolchain_of(path).may_hold_tests(data):
        return {}
    return {key: slot.tests for key, slot in _slots(path, data)[1].items() if slot.tests}


def holds_tests_among_code(path: str, data: bytes) -> bool:
    """Examples in docs do not count, since a file of tests may have those too."""
    return any(not _slots(path, data)[1][key].is_doc for key in inline_tests(path, data))


def with_tests_of(path: str, code: bytes, other: bytes) -> bytes:
    """`code`, with the tests that `other` has. One whose function or module is gone is left out."""
    (source, own), (giver, given) = _slots(path, code), _slots(path, other)
    edits = {
        slot.span: ""
        for key, slot in own.items()
        if slot.tests and not slot.is_doc and not (key in given and given[key].tests)
    }
    for key, slot in given.items():
        text, place = giver.exactly(*slot.span), own.get(key)
        if not place:
            if slot.tests and not slot.is_doc and (end := own.get((*key[:-1], ""))):
                edits[end.span] = f"{edits.get(end.span, '')}\n{text}\n"
        elif (*key, "") in own or (*key, "") in given:
            # A module may be only for tests in one version, and hold tests in the other.
            edits |= {place.span: text} if slot.tests or place.tests else {}
        # Else a helper of the tests has become part of the product.
        elif slot.tests and (place.tests or place.is_doc):
            edits[place.span] = text + place.separator
    wide = [(start, end) for start, end in edits if edits[start, end]]
    return source.edited(
        (start, end, text)
        for (start, end), text in edits.items()
        if not any(a <= start < b and end <= b and (a, b) != (start, end) for a, b in wide)
    )


def changed_inline_tests(
    changes: Mapping[str, str], shown: Callable[[str], str], read: Callable[..., bytes]
) -> list[str]:
    """The modified source files whose tests differ."""
    code = (p for p, how in changes.items() if how == "M" and is_code(shown(p)) and language_of(p))
    return [
        path
        for path in code
        for old, new in [(inline_tests(shown(path), read(path, old=old)) for old in (True, False))]
        if old != new
    ]
