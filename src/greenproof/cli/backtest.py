"""`backtest`: what the gate would have said of the latest commits."""

import sys
from functools import partial
from pathlib import Path

from greenproof.api.project import backtest_latest
from greenproof.cli.ending import Ending
from greenproof.cli.flags import takes
from greenproof.render.backtest import print_commit, print_sums
from greenproof.render.console import Page
from greenproof.rules.halts import Reason
from greenproof.settings.options import BacktestOptions, Options


@takes(BacktestOptions, "check", "last", "setup")
def backtest(workdir: Path, options: Options, as_json: bool) -> Ending:
    """Show what the gate would have blocked of the latest commits, and at what cost."""
    page = options["progress"].page
    # On a terminal, lines must go through the progress bar's page, or it would draw over them.
    if not (as_json or (page.fancy and sys.stdout.isatty())):
        page = Page(sys.stdout)
    verdict, results = backtest_latest(workdir, options, partial(print_commit, page))
    interrupted = verdict.reason is Reason.INTERRUPTED
    return Ending(verdict, partial(print_sums, results, interrupted=interrupted))
