"""Which inputs are natural boundaries, where honest code may have a case of its own."""

import math
import re
from itertools import combinations

from greenproof.proof.behaviour.nearby import Hints
from greenproof.proof.behaviour.values import Value, is_number, kind_of, parts, text_of
from greenproof.toolchains.literals import LANDMARKS

_WORD = re.compile(r"\W{0,2}[^\W\d]+([-/_ ][^\W\d]+)?\d{0,2}\W{0,2}|\W{1,3}")
_LONGEST_WORD, _LARGEST_COUNT = 24, 12


def is_natural_call(call: Value, hints: Hints) -> bool:
    values = inputs_of(call)
    are_equal = any(a == b and not is_natural(a, hints) for a, b in combinations(values, 2))
    return are_equal or all(is_natural(value, hints) for value in values)


def inputs_of(call: Value) -> list[Value]:
    """Its plain arguments. Where it has none, the fields of its objects."""
    given = [value for _, value in parts(call)]
    plain = [value for value in given if kind_of(value) != "object"]
    return plain or [field for value in given for _, field in parts(value)]


def is_natural(value: Value, hints: Hints) -> bool:
    if (text := text_of(value)) is not None:
        return len(text) <= 1 or text.isspace() or text in hints.old
    if is_number(value):
        limits = [abs(limit) for limit in hints.old if is_number(limit)]
        if not (math.isfinite(value) and value == int(value)):
            return not math.isfinite(value) or abs(value) in (0.5, *limits)
        return value in LANDMARKS or any(abs(abs(value) - limit) <= 1 for limit in (1, *limits))
    inside, most = parts(value), {"countable": -1, "dict": 0, "tuple": 2}.get(kind_of(value), 1)
    return len(inside) <= most and all(is_natural(part, hints) for _, part in inside)


def is_word(value: Value) -> bool:
    """It may be a name that means something, such as a unit or a mode."""
    text = text_of(value)
    return text is not None and len(text) <= _LONGEST_WORD and bool(_WORD.fullmatch(text))


def is_sample(value: Value, hints: Hints) -> bool:
    """It is plain data that a test made up, and no option, count or object."""
    is_count = kind_of(value) == "int" and abs(value) <= _LARGEST_COUNT
    is_option = is_count or is_word(value) or is_natural(value, hints)
    return not is_option and kind_of(value) != "object"
