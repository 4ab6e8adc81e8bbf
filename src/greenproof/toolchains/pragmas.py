"""Comments that keep code out of coverage, or from a linter. Which of them does a change add?"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from greenproof.toolchains.source import Source, span_of

PYTHON_PRAGMA = r"pragma[:\s]?\s*no\s*cover"
_PRAGMA = re.compile(
    "|".join(
        (
            PYTHON_PRAGMA,
            r"\b(istanbul|[cv]8)\s+ignore\b",
            r"\bnode:coverage\s+(ignore|disable|enable)\b",
            r"\b(LCOV|GCOVR?|GRCOV)_EXCL_\w+",
            r"\bcoverage[-:]ignore|\bcoveralls-ignore|@codeCoverageIgnore",
            r":nocov:|\bsimplecov:disable|\$COVERAGE-(OFF|ON)\$",
            r"#!?\[(coverage\(off\)|cfg_attr\(\w+, *coverage\(off\)\))\]",
            r"#!?\[cfg\(not\(tarpaulin_include\)\)\]",
        )
    ),
    re.IGNORECASE,
)
# A directive to any tool at all, up to the end of its comment; or an attribute that does the same.
_SUPPRESSION = re.compile(
    r"(#|//|/\*|--|<!--)[ \t!]*([\w@./-]+(:[ \t]*|[ \t]+|-)|@)?"
    r"(no(qa|sec|lint\w*|check|inspection|semgrep|sonar|verify|[ :-]?cov\w*|[ -]?(mutate|type))|"
    r"(file-)?ignore\w*|disable\w*|suppress\w*|skip\w*|off|allow|expect-error|report\w*(?==))"
    r"(?![a-z])(.*?\*/|.*)"
    r"|#!?\[(allow|expect)\(.*?\)\]|@Suppress\w*\(.*?\)|@(typing\.)?no_type_check\b",
    re.IGNORECASE,
)
_REMARK = re.compile(r"(#|//) +(?!.*coding[:=])\w")
_STANDS_ALONE = re.compile(r"\s*(#|//|/?\*|--)")


def without_added_pragmas(new: Source, old: Source) -> bytes | None:
    """The file with spaces for the pragmas that the change adds. None if it adds none."""
    spans = [span for _, span in _added(_PRAGMA, new, old)]
    return new.blanked(spans) if spans else None


def added_suppressions(new: Source, old: Source) -> list[tuple[int, tuple[int, int]]]:
    """The line and the place of each that is new, or now covers more."""
    quoted = [span_of(node) for node in new.find(*new.language.strings)] if new.language else []
    before = Counter(found[0].strip() for found in _SUPPRESSION.finditer(old.text))
    added = dict(_added(_SUPPRESSION, new, old))
    for found in _SUPPRESSION.finditer(new.text):
        if found[0].strip() not in before:
            added[new.text.count("\n", 0, found.start()) + 1] = found.span()
    return [
        (line, span)
        for line, span in sorted(added.items())
        if not any(start <= span[0] < end for start, end in quoted)
    ]


def without_suppressions(source: Source, spans: Iterable[tuple[int, int]]) -> bytes:
    """Also without the space that each leaves, which a linter would object to."""
    text, cuts = source.text, []
    for start, end in spans:
        start = len(text[:start].rstrip(" \t"))
        is_whole_line = text[start - 1 : start] in ("", "\n") and text[end : end + 1] == "\n"
        # The text may end in the carriage return of a line's end.
        keeps_return = text[end - 1] == "\r" and not is_whole_line
        cuts.append((start, end + is_whole_line - keeps_return, ""))
    return source.edited(cuts)


def without_remarks(source: Source) -> bytes:
    """Without the line comments that are plainly for people."""
    comments = source.find("comment", "line_comment")
    remarks = (node for node in comments if _is_a_remark(node.text()))
    return without_suppressions(source, map(span_of, remarks)).strip(b"\r\n")


def _is_a_remark(text: str) -> bool:
    return bool(_REMARK.match(text)) and not (_SUPPRESSION.search(text) or _PRAGMA.search(text))


def _added(
    pattern: re.Pattern[str], new: Source, old: Source
) -> Iterator[tuple[int, tuple[int, int]]]:
    """One that moves with its code, or stays on an edited line, is old."""
    before, after = _with_subjects(pattern, old), _with_subjects(pattern, new)
    if not (gained := set(filter(pattern.search, Counter(after) - Counter(before)))):
        return
    added: set[int] = set()
    for _, old_start, old_end, start, end in SequenceMatcher(None, before, after).get_opcodes():
        was, now = old.lines[old_start:old_end], new.lines[start:end]
        if len(pattern.findall("\n".join(now))) > len(pattern.findall("\n".join(was))):
            added.update(line for line in range(start, end) if after[line] in gained)
    for found in pattern.finditer(new.text):
        if (line := new.text.count("\n", 0, found.start())) in added:
            yield line + 1, found.span()


def _with_subjects(pattern: re.Pattern[str], source: Source) -> list[str]:
    """Each line. A pragma on a line of its own comes with the next, which it is about."""
    lines = [line.strip() for line in source.lines]
    return [
        f"{line} {following}" if _STANDS_ALONE.match(line) and pattern.search(line) else line
        for line, following in zip(lines, [*lines[1:], ""], strict=True)
    ]
