"""A person's approval of a violation. See docs/policy.md."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from greenproof.rules.findings import Excuse, ExcuseKind, Finding, Violation, only

ALL = "all"
_BY_FLAG = Excuse(ExcuseKind.APPROVAL, "--approve was given")
# A finding's id, and after the dot a digest of the content that it was found in.
APPROVAL_ID = re.compile(r"[0-9a-f]{10}\.[0-9a-f]{16}")


def parse_id(value: str) -> str:
    text = value.strip().lower()
    if not (text == ALL or APPROVAL_ID.fullmatch(text) or re.fullmatch(r"[0-9a-f]{10}", text)):
        raise ValueError(f"{value!r} is not a violation's id. Copy it whole from the gate's report")
    return text


@dataclass(frozen=True, kw_only=True)
class Approval:
    # An approval id. That of --approve may also be a finding's id, or "all".
    covers: str
    excuse: Excuse = _BY_FLAG

    def fits(self, finding: Violation) -> bool:
        approval_id = finding.approval_id
        return bool(approval_id and self.covers in (approval_id, finding.id, ALL))


def approve_command(ids: Sequence[str], workdir: str = ".") -> str:
    place = () if workdir == "." else ("--workdir", workdir)
    return f'{shlex.join(("greenproof", "approve", *ids, *place))} --reason "..."'


def approval_ids(findings: Iterable[Finding]) -> list[str]:
    return [f.approval_id for f in only(Violation, findings) if f.is_error and f.approval_id]
