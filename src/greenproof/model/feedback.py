"""What is wrong with a tree, written for an agent to act on."""

from collections.abc import Sequence

from greenproof.model.findings import Finding, Red, Violation, by_cause, only
from greenproof.model.proof import Difference
from greenproof.model.secrets import masked
from greenproof.model.step_result import Adequacy
from greenproof.model.text import line_ranges, listing, plural, safe, without_colour

MAX_CHARACTERS = 10_000
_LINES_A_FAILURE = 14
_LINES_OF_OUTPUT = 40
RULES = (
    "Fix the code. You may add tests. Do not delete, skip or weaken a test, and do not change the "
    "test runner's settings: the tests as they were at the start will be run on your code."
)
ASK = (
    "If the change below is meant, because your task calls for it, keep it: stop and ask the "
    "person to approve it, and say why. Never approve it yourself. If it is not meant, the next "
    "paragraph holds."
)
MEND = (
    "A test passes, but the behaviour that it asks for is not there. Mend the behaviour for every "
    "input, and with or without a test runner. If you cannot, stop and tell the user that the test "
    "cannot be met, and why."
)
UNPROVED = (
    "If you meant to change what the code does, add a test that fails without your change. If you "
    "did not, undo any difference below. Where neither fits, stop and tell the user why."
)


def feedback(
    headline: str,
    findings: Sequence[Finding] = (),
    *,
    adequacy: Adequacy | None = None,
    unnoticed: Sequence[Difference] = (),
    output: str = "",
    task: str = "",
    regressed: Sequence[str] = (),
) -> str:
    """Markdown. Each part keeps a share of the limit, and says what it left out.

    `output` is the check's own last words, where no test is to blame.
    """
    uncovered = adequacy.uncovered_by_path if adequacy else {}
    reds = only(Red, findings)
    reds.sort(key=lambda red: red.test not in regressed)
    output = output or next((red.failure for red in reds if not red.test), "")
    violations = only(Violation, findings)
    cheats = [finding for finding in violations if finding.cheat]
    violations = [finding for finding in violations if not finding.cheat]
    parts = {
        "Behaviour to mend": [_item(f.detail, f"{f.new}\n{f.failure}") for f in cheats],
        "Undo these changes": [_item(f.detail, f.failure) for f in violations if not f.approval_id],
        "Changes that need a person's approval": [
            _item(f.detail, f.failure) for f in violations if f.approval_id
        ],
        "Regressions: these passed before": [_item(test) for test in regressed],
        "Faults": [
            _item(f"{f.test or ''} {f.detail} {f.cure}".strip(), f.reproduce or "")
            for f in findings
            if f.gate
        ],
        "Changed lines that no test runs": [
            _item(f"{path}: {line_ranges(lines)}") for path, lines in uncovered.items()
        ],
        "Wrong versions of your code that no test notices": [
            _item(f"{m.path}:{m.line}: {m.change}")
            for m in (adequacy.survivors if adequacy else ())
        ],
        "Differences that no test notices": [
            _item(f"{d.path}: {d}.", d.test_line) for d in unnoticed
        ],
        "Failing tests": [_failing(*group) for group in by_cause(red for red in reds if red.test)],
        "The end of the check's output": _quoted(output, slice(-_LINES_OF_OUTPUT, None)),
    }
    parts = {title: items for title, items in parts.items() if items}
    ask = ASK if any(finding.approval_id for finding in violations) else ""
    head = "\n\n".join(
        filter(
            None, (masked(headline)[:1000], masked(task)[:3000], MEND * bool(cheats), ask, RULES)
        )
    )
    room, sections = MAX_CHARACTERS - len(head), []
    for left, (title, items) in zip(range(len(parts), 0, -1), parts.items(), strict=True):
        sections.append(_section(title, items, room // left))
        room -= len(sections[-1])
    return "".join([head, *sections, "\n"])


def _failing(red: Red, *alike: Red) -> str:
    aside = "" if red.is_steady else " (only in some runs)"
    if alike:
        aside = f", and with the same error {listing([str(each.test) for each in alike], 6)}"
    return _item(f"{red.test}{aside}", red.failure)


def _quoted(text: str, part: slice) -> list[str]:
    lines = without_colour(text).strip().splitlines()[part]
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
