"""The Markdown ticket for a flake that the harness owns."""

import re

from greenproof.rules.matrix import TREES, outcomes
from greenproof.rules.record import Record
from greenproof.rules.wording import safe


def code_span(text: str) -> str:
    """`text` as Markdown that shows it and does nothing else, in a table too."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    escaped = safe(text).replace("|", "\\|")
    return f"{fence} {escaped} {fence}" if "`" in text else f"`{escaped}`"


def ticket(record: Record) -> str:
    bundle, subject = record.bundle, record.subject
    name = (subject.test or subject.check) if subject else f"witness {record.witness_id}"
    rows = [
        f"| {code_span(runner)} | "
        + " | ".join(
            f"{outcomes(bundle.plain_runs, runner, tree).count(False)} of {record.k} failed"
            for tree in TREES
        )
        + " |"
        for runner in record.runners
    ]
    facts = {
        "Check": subject and subject.check,
        "Tree without the patch": record.revert_id,
        "Witness": record.witness_id,
        "Fixture digest": bundle.fixture_digest,
    }
    lines = [
        f"# Flaky harness or fixture: {code_span(name)}",
        "",
        "It fails at times whether or not the patch is applied, on two runners. Look in the test,",
        "its fixtures or the code that was there before.",
        *record.caveats(),
        "",
        "| Runner | With the patch | Without it |",
        "|---|---|---|",
        *rows,
        "",
        *(f"- {title}: {code_span(fact)}" for title, fact in facts.items() if fact),
        f"- [The record]({record.id}.json)",
        *(f"- [{path.rpartition('/')[2]}]({path})" for path in record.attachments),
        "",
        "`greenproof doctor` looks for the cause. Until it is fixed, a person can let merges pass:",
        "",
        f"    greenproof freeze harness {record.id} --expires 14d",
    ]
    return "\n".join([*lines, ""])
