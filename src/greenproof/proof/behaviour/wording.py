"""A difference between two versions, as a person reads it."""

from greenproof.model.proof import Difference
from greenproof.proof.behaviour.comparison import Example
from greenproof.proof.behaviour.recording import Seen
from greenproof.proof.behaviour.values import (
    Unlike,
    Value,
    arguments,
    first_difference,
    is_plain,
    kind_of,
    parts,
    shortened,
    spelled,
    where_they_differ,
)
from greenproof.toolchains.base import Spelling

_SHOWN_A_FUNCTION, _LONGEST_CALL = 3, 200


def smallest(examples: list[Example]) -> list[Difference]:
    """A test's own call first. One error in place of another says least."""
    ranked = sorted(
        ((each, worded(each)) for each in examples),
        key=lambda both: (
            all(seen.raised for seen in (both[0].pair.old, both[0].pair.new)),
            bool(both[0].neighbour),
            len(both[1].call),
            both[1].call,
        ),
    )
    found: dict[str, Difference] = {}
    for _, difference in ranked:
        is_repeat = any((d.old, d.new) == (difference.old, difference.new) for d in found.values())
        if not is_repeat and len(found) < _SHOWN_A_FUNCTION:
            found.setdefault(difference.call, difference)
    return list(found.values())


def worded(example: Example) -> Difference:
    target, old, new = example.call.target, example.pair.old, example.pair.new
    words = target.source.toolchain.spelling
    assert words
    call, (was, now) = _call(target.name, new.given, words), (_answer(s, words) for s in (old, new))
    if old.answers_like(new) and (effect := old.effect_unlike(new)):
        first, *rest = effect.path
        is_object = kind_of(dict(parts(new.given))[first]) == "object"
        name = (
            ""
            if is_object and rest
            else f"argument {first + 1}"
            if isinstance(first, int)
            else first
        )
        was, now = _with(was, name, effect._replace(path=tuple(rest)), words)
    elif was == now and new.raised:
        was, now = (f"{was} {spelled(seen.result, words)}" for seen in (old, new))
    elif was == now and (inside := first_difference(old.result, new.result)):
        was, now = _with(was, "", inside, words)
    line = (words.raises if new.raised else words.returns).format(
        call=call, value=now, error=new.raised
    )
    is_ready = (
        is_plain(new.given) and (new.raised or is_plain(new.result)) and not old.answers_like(new)
    )
    was, now = where_they_differ(was, now)
    return Difference(
        path=target.source.path,
        function=target.name,
        call=shortened(call, _LONGEST_CALL),
        old=was,
        new=now,
        pinned=False,
        test=example.call.test,
        line=target.line,
        test_line=line if is_ready and len(line) <= 2 * _LONGEST_CALL else "",
    )


def _with(answer: str, name: str, unlike: Unlike, words: Spelling) -> tuple[str, str]:
    """The same answer twice, each time with the part in which the two differ."""
    steps = (f".{step}" if isinstance(step, str) else f"[{step}]" for step in unlike.path)
    place = "".join([name, *steps]).removeprefix(".")
    was, now = (f"{answer} with {place}={spelled(v, words)}" for v in (unlike.old, unlike.new))
    return was, now


def _call(name: str, given: Value, words: Spelling) -> str:
    (owner, _, method), values = name.rpartition("."), parts(given)
    if not (owner and values and kind_of(values[0][1]) in ("object", "other")):
        return f"{name}({arguments(values, words)})"
    receiver, rest = values[0][1], arguments(values[1:], words)
    if method == "__init__":
        return f"{owner}({rest})"
    return f"{spelled(receiver, words)}.{method}({rest})"


def _answer(seen: Seen, words: Spelling) -> str:
    return "endless" if seen.endless else seen.raised or spelled(seen.result, words)
