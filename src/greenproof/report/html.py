"""One page that needs nothing else: no script, and no request."""

import math
from collections.abc import Sequence
from importlib.resources import files
from itertools import accumulate
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from greenproof import __version__
from greenproof.model.decision import TREES, label, outcomes
from greenproof.model.observation import Outcome
from greenproof.model.request import Target
from greenproof.model.statistics import upper_bound
from greenproof.model.tally import Tally
from greenproof.model.text import percent, safe
from greenproof.model.verdict import ReportView, Verdict
from greenproof.report.console import groups
from greenproof.report.places import cure_of, next_steps

_COLUMNS, _ODD_ROWS, _STEADY_ROWS = 60, 100, 8
_WIDTH, _HEIGHT, _POINTS = 640, 200, 60


def filled(name: str, **values: object) -> bytes:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )
    environment.filters["lines"] = lambda text: Markup("\n").join(
        map(safe, text.expandtabs(4).splitlines())
    )
    folder = files(__package__)
    template = environment.from_string(folder.joinpath(name).read_text("utf-8"))
    style = Markup(folder.joinpath("page.css").read_text("utf-8"))
    return template.render(style=style, version=__version__, **values).encode()


def html_page(verdict: Verdict, view: ReportView) -> bytes:
    tally = view.tally
    return filled(
        "page.html",
        verdict=verdict,
        view=view,
        notes=[*view.notes, *next_steps(view)],
        iterations=[entry for entry in view.timeline if entry["event"] == "iteration"],
        cure_of=cure_of,
        tone=view.headline.tone,
        grid=_grid(tally) if tally else None,
        curve=_curve(tally, view.target) if tally and len(tally) > 1 else None,
        matrices=[(record, list(_cells(record))) for record in view.records if record.bundle.runs],
    )


def _as_text(value: object) -> object:
    return safe(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _marks(history: Sequence[Outcome | None]) -> dict[str, Any]:
    wrong = sum(bool(outcome and outcome.is_wrong) for outcome in history)
    return {"marks": groups(history, _COLUMNS), "wrong": wrong, "runs": len(history)}


def _grid(tally: Tally) -> dict[str, Any]:
    """Only tests that went wrong or varied get a row of their own, however many there are."""
    usual = tally.outcomes(tally.usual or next(tally.seen())[0])
    odd = list(
        dict.fromkeys((*tally.flaky_tests(), *(t for t, how in usual.items() if how.is_wrong)))
    )
    steady = sorted(usual.keys() - set(odd))
    shown = odd[:_ODD_ROWS] + steady[:_STEADY_ROWS]
    whole = [
        Outcome.FAILED if tally.went_wrong(run, None) else Outcome.PASSED for run in tally.runs
    ]
    return {
        "rows": [
            ("the whole check", _marks(whole)),
            *((t, _marks(tally.history(t))) for t in shown),
        ],
        "size": math.ceil(len(tally) / _COLUMNS),
        "more_odd": odd[_ODD_ROWS:],
        "steady": [f"{usual[test]:8} {safe(test)}" for test in steady[_STEADY_ROWS:]],
    }


def _curve(tally: Tally, target: Target) -> dict[str, Any]:
    """The bound after each run, on logarithmic axes."""
    usual, total = tally.usual and tally.usual.fingerprint, len(tally)
    flakes = list(accumulate(run.fingerprint != usual for run in tally.runs))
    counts = sorted({round(total ** (step / _POINTS)) for step in range(_POINTS + 1)})
    bounds = [upper_bound(flakes[count - 1], count, target.confidence) for count in counts]
    decades = max(1, math.ceil(-math.log10(min(*bounds, target.rate)) + 0.05))

    def x(count: int) -> float:
        return round(_WIDTH * math.log(count) / math.log(total), 1)

    def y(rate: float) -> float:
        return round(_HEIGHT * -math.log10(rate) / decades, 1)

    ticks = [10**power for power in range(8) if x(10**power) < _WIDTH - 45]
    return {
        "points": " ".join(
            f"{x(count)},{y(bound)}" for count, bound in zip(counts, bounds, strict=True)
        ),
        "rates": [(y(10**-n), f"{100 / 10**n:.{max(0, n - 2)}f}%") for n in range(decades + 1)],
        "counts": [(x(count), f"{count:,}") for count in (*ticks, total)],
        "target": (y(target.rate), percent(target.rate)),
        "last": (y(bounds[-1]), percent(bounds[-1])),
        "confidence": f"{target.confidence * 100:g}%",
    }


def _cells(record: Any) -> Any:
    for runner in record.runners:
        cells = [outcomes(record.bundle.plain_runs, runner, tree) for tree in TREES]
        histories = ([Outcome.PASSED if run else Outcome.FAILED for run in cell] for cell in cells)
        yield (
            runner,
            [
                (label(c) if c else "not run", _marks(h))
                for c, h in zip(cells, histories, strict=True)
            ],
        )
