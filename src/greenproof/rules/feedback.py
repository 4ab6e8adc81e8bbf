"""What is wrong with a tree, written for an agent to act on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from greenproof.rules.findings import Finding
from greenproof.rules.integrity import Breach
from greenproof.rules.wording import line_ranges, plural, safe

MAX_CHARACTERS = 10_000
_LINES_A_FAILURE = 14
_LINES_OF_OUTPUT = 40
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
RULES = (
    "Fix the code. You may add tests. Do not delete, skip or weaken a test, and do not change the "
    "test runner's settings: the tests as they were at the start will be run on your code."
)


@dataclass(kw_only=True)
class Feedback:
    headline: str
    task: str = ""
    failures: Mapping[str, str] = field(default_factory=dict)
    regressed: Sequence[str] = ()
    # The check's own last words, where no test is to blame.
    output: str = ""
    breaches: Sequence[Breach] = ()
    findings: Sequence[Finding] = ()
    adequacy: Mapping[str, Any] | None = None

    def text(self) -> str:
        """Markdown. Each part keeps a share of the limit, and says what it left out."""
        head = "\n\n".join(filter(None, (self.headline[:1000], self.task[:3000], RULES)))
        parts = {title: items for title, items in self._parts().items() if items}
        room, sections = MAX_CHARACTERS - len(head), []
        for left, (title, items) in zip(range(len(parts), 0, -1), parts.items(), strict=True):
            sections.append(_section(title, items, room // left))
            room -= len(sections[-1])
        return "".join([head, *sections, "\n"])

    def _parts(self) -> dict[str, list[str]]:
        adequacy = self.adequacy or {}
        uncovered: dict[str, set[int]] = {}
        for entry in adequacy.get("uncovered", ()):
            uncovered.setdefault(entry["path"], set()).add(entry["line"])
        tests = sorted(self.failures, key=lambda test: test not in self.regressed)
        return {
            "Undo these changes": [_item(b.detail, b.failure) for b in self.breaches],
            "Regressions: these passed before": [_item(test) for test in self.regressed],
            "Faults": [_item(f"{f.detail} {f.cure}") for f in self.findings],
            "Changed lines that no test runs": [
                _item(f"{path}: {line_ranges(lines)}") for path, lines in uncovered.items()
            ],
            "Wrong versions of your code that no test notices": [
                _item(f"{m['path']}:{m['line']}: {m['change']}")
                for m in adequacy.get("survivors", ())
            ],
            "Failing tests": [_item(test, self.failures[test]) for test in tests],
            "The end of the check's output": _quoted(self.output, slice(-_LINES_OF_OUTPUT, None)),
        }


def _quoted(text: str, part: slice) -> list[str]:
    lines = _COLOUR.sub("", text).strip().splitlines()[part]
    return [f"      {safe(line.expandtabs(4))[:200]}" for line in lines]


def _item(text: str, quote: str = "") -> str:
    return "\n".join([f"- {safe(text)[:500]}", *_quoted(quote, slice(_LINES_A_FAILURE))])


def _section(title: str, items: list[str], room: int) -> str:
    text = f"\n\n## {title}\n"
    for shown, item in enumerate(items):
        # When room is short, the names of many say more than the details of a few.
        fitting = (form for form in (item, item.partition("\n")[0]) if len(text + form) < room - 60)
        if not (form := next(fitting, None)):
            return f"{text}\n- ... and {plural(len(items) - shown, 'other')}"
        text += f"\n{form}"
    return text
