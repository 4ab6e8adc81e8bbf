"""Numbers and lists as they read in a sentence."""

import re
from collections.abc import Collection, Sequence

from greenproof.model.secrets import masked
from greenproof.model.statistics import round_up

# Controls, line separators, direction overrides, and bytes that were not text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def safe(text: str) -> str:
    """Users' text on one line, with no secret in it, and nothing that a terminal would act on."""
    # GitHub's runner takes this for a command, wherever in a line it stands.
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], masked(text)).replace("##[", "##\\[")


def percent(bound: float) -> str:
    """Rounded up, since it is used for bounds."""
    return f"{round_up(bound) * 100:.10f}".rstrip("0").rstrip(".") + "%"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def duration(seconds: float) -> str:
    if seconds < 0.1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 9.9:
        return f"{seconds:.2g} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def listing(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def line_ranges(lines: Collection[int]) -> str:
    """Such as "3, 7-9 and 12"."""
    starts = sorted(line for line in lines if line - 1 not in lines)
    ends = sorted(line for line in lines if line + 1 not in lines)
    return listing([f"{a}-{b}" if b > a else str(a) for a, b in zip(starts, ends, strict=True)], 8)


def without_colour(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)
