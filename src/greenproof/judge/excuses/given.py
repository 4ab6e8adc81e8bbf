"""Approvals that people gave somewhere else, as the file of `gate --approvals` holds them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from greenproof.judge.excuses.approvals import Approval, parse_id
from greenproof.model.errors import UsageError
from greenproof.model.findings import Excuse, ExcuseKind
from greenproof.repo.stored import BadJson, Format


@dataclass(frozen=True, kw_only=True)
class GivenApproval:
    covers: Annotated[str, AfterValidator(parse_id)]
    by: str
    reason: str

    def as_approval(self) -> Approval:
        excuse = Excuse(ExcuseKind.APPROVAL, self.reason, self.by)
        return Approval(covers=self.covers, excuse=excuse)


@dataclass(frozen=True, kw_only=True)
class Given:
    approvals: list[GivenApproval]
    # For a verdict that still lacks one: why an attempt did not count, and how to give one.
    notes: list[str]
    how: str


GIVEN = Format(Given)


def read_given(path: Path) -> Given:
    try:
        return GIVEN.read(path)
    except BadJson as error:
        raise UsageError(
            f"--approvals {path} {error}.", "Write it with `greenproof github approvals`."
        ) from None
