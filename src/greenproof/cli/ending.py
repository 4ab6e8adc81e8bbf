"""Printing a verdict, for a person or for a program."""

import json
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from greenproof.model.errors import GreenproofError
from greenproof.model.secrets import masked
from greenproof.model.verdict import Verdict
from greenproof.report.console import print_error


@dataclass(frozen=True)
class Ending:
    verdict: Verdict
    # For a command whose verdict has no report of its own.
    show: Callable[[], object] | None = None

    def print(self, *, as_json: bool) -> None:
        verdict = self.verdict
        if verdict.error:
            if verdict.error.__cause__ and os.environ.get("GREENPROOF_DEBUG"):
                sys.stderr.write(
                    masked("".join(traceback.format_exception(verdict.error.__cause__)))
                )
            print_error(verdict.error)
        if as_json:
            # The same to a parser, and no command to a CI log.
            print(json.dumps(verdict.to_json(), indent=2).replace("##[", "##\\u005b"))
        elif self.show and not verdict.error:
            self.show()
        elif verdict.view and not verdict.error:
            from greenproof.report.terminal import print_verdict

            print_verdict(verdict)


def answered(show: Callable[[], object], **keys: object) -> Ending:
    return Ending(Verdict(result=keys), show)


def stopped_by(stop: BaseException) -> Ending:
    return Ending(
        (isinstance(stop, GreenproofError) and stop.verdict) or Verdict().stopped_by(stop)
    )
