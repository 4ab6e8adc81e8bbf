"""The hermeticity gate: what the check leans on outside its workspace."""

import os
import re
import socket
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from greenproof.engine.accesses import CACHES, NAME_SERVER, is_allowed
from greenproof.engine.trial import IN_PLACE, SANDBOX, Trial
from greenproof.engine.watching import strace_problem
from greenproof.engine.workspaces.home import TOOL_FOLDERS, home_entries, link_home
from greenproof.judge.context import Context
from greenproof.measure.experiment import compare, shrink
from greenproof.measure.tools import tool_versions
from greenproof.model.findings import Dimension, Finding, Gate
from greenproof.model.observation import Shared, Symptom, symptoms
from greenproof.model.step_result import StepResult, keeping
from greenproof.model.text import listing

_NETWORK = (
    Dimension.NETWORK,
    "Start the service in the test, on port 0, or fake it; or allow it with --allow-service.",
)
_FAULTS = {
    Shared.Kind.SERVICE: ("reaches for {}", *_NETWORK),
    Shared.Kind.CLOSED_PORT: ("reaches for {}, which it did not start", *_NETWORK),
    Shared.Kind.PORT: (
        "binds the fixed port {}",
        Dimension.FIXED_PORT,
        "Bind port 0, and ask the socket which port it got.",
    ),
    Shared.Kind.FILE: (
        "writes outside its workspace, to {}",
        Dimension.SHARED_STATE,
        "Write under tmp_path or $TMPDIR, or point HOME there for the test.",
    ),
}
_SYMPTOMS_TRIED = 3


def check_hermeticity(context: Context, so_far: StepResult) -> StepResult:
    asked = (sorted(context.request.allowed_services), context.request.check.coverage_file)
    return context.cache.once(f"hermeticity {asked!a}", lambda _: _observe(context))


def _observe(context: Context) -> StepResult:
    request = context.request
    if request.is_remote:
        return StepResult(
            unmeasured={Gate.HERMETICITY: "A check is observed only on this machine."}
        )
    context.progress.activity("Observing what the check touches")
    untraced = strace_problem()
    # A service that the user vouches for must stay within reach, or the run would stop at it.
    sealed = not (request.allowed_services or context.reference_mode != IN_PLACE)
    mode = SANDBOX if sealed else context.reference_mode
    trial = Trial(conditions=context.first.conditions, watch=True, trace=not untraced)
    run = context.engine.run_one(trial, mode)

    seen = [
        use
        for use in (*context.calibration.shared, *run.shared)
        if use.kind is not Shared.Kind.CLAIMED
    ]
    if claims := [use for use in run.shared if use.kind is Shared.Kind.CLAIMED]:
        again = context.engine.run_one(replace(trial, conditions=context.draw()), mode)
        names = {use.name for use in again.shared}
        seen += [replace(use, kind=Shared.Kind.FILE) for use in claims if use.name in names]
    uses = {(use.kind, use.name): use for use in seen if use.observed}
    allowed = list(_with_addresses(request.allowed_services))
    faults = [use for use in uses.values() if not _is_admitted(context, use, allowed)]
    tools = tool_versions(context.bench, context.mode, run)
    result = StepResult(findings=_findings(faults), tools=tools)
    with keeping(lambda: result):
        result += check_home_folder(context)
    if untraced:
        partly = f"Partial: {untraced}, so only what Python reports of itself was observed."
    elif run.fingerprint not in context.tally.variants:
        partly = "Partial: the check gave another result while it was traced."
    elif result.unmeasured:
        return result
    else:
        admitted = [use.name for use in uses.values() if use not in faults]
        said = (
            f"No network{f' but {listing(admitted)}' if admitted else ''}, no fixed port, no write "
            "outside the workspace, and no need of the home folder."
        )
        return result + StepResult(measured={Gate.HERMETICITY: said})
    return result + StepResult(unmeasured={Gate.HERMETICITY: partly})


def _with_addresses(services: Iterable[str]) -> Iterator[str]:
    """The user names a host, and a tracer sees its look-up and then its address."""
    for service in services:
        yield service
        if named := re.fullmatch(r"(?!localhost\b)([\w.-]*[a-zA-Z][\w.-]*)(:\d+)?", service):
            yield NAME_SERVER
            with suppress(OSError, UnicodeError):
                for *_, (host, *_) in socket.getaddrinfo(named[1], None):
                    yield (f"[{host}]" if ":" in str(host) else str(host)) + (named[2] or "")


def _is_admitted(context: Context, use: Shared, allowed: list[str]) -> bool:
    request = context.request
    if use.kind is Shared.Kind.FILE:
        return any(
            f"{use.name}/".startswith(f"{os.path.normpath(request.workdir / path)}/")
            for path in request.check.reports
        )
    return use.kind is not Shared.Kind.PORT and is_allowed(use.name, allowed)


def _findings(faults: list[Shared]) -> list[Finding]:
    names: dict[tuple[str | None, Shared.Kind], list[str]] = {}
    for use in faults:
        names.setdefault((use.test, use.kind), []).append(use.name)
    return [
        Finding(
            test=test,
            dimension=_FAULTS[kind][1],
            about=kind,
            culprits=tuple(places[:50]),
            detail=f"It {_FAULTS[kind][0].format(listing(places, 5))}.",
            cure=_FAULTS[kind][2],
        )
        for (test, kind), places in names.items()
    ]


def check_home_folder(context: Context) -> StepResult:
    """Run with a home that holds only toolchains."""
    home = Path.home()
    if not os.access(home, os.R_OK):
        why = {Gate.HERMETICITY: "Partial: the home folder could not be hidden."}
        return StepResult(unmeasured=why if home.exists() else {})
    entries = home_entries(home)
    needed = [*os.environ.get("PATH", "").split(":"), *context.first.installed]
    personal = [
        entry
        for entry in entries
        if entry not in TOOL_FOLDERS
        and not CACHES.search(f"/{entry}")
        and not any(f"{path}/".startswith(f"{home / entry}/") for path in needed)
    ]
    if not personal:
        return StepResult()

    def without(hidden: list[str]) -> Trial:
        folder = Path(tempfile.mkdtemp(dir=context.bench.scratch))
        link_home(folder, set(entries) - set(hidden))
        moved = {"HOME": str(folder)}
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
            if (path := Path(os.environ.get(name, ""))).is_relative_to(home):
                moved[name] = str(folder / path.relative_to(home))
        return Trial(conditions=context.first.conditions, variables=tuple(moved.items()))

    def shows(symptom: Symptom, hidden: list[str]) -> bool:
        return symptom.shown_by(context.engine.run_one(without(hidden), context.reference_mode))

    context.progress.activity("Running without the home folder")
    run = context.engine.run_one(without(personal), context.reference_mode)
    for symptom in symptoms(run, context.first)[:_SYMPTOMS_TRIED]:
        culprits = shrink(personal, lambda hidden, symptom=symptom: shows(symptom, hidden))  # type: ignore[misc]
        if culprits and _confirmed(context, without(culprits), without([]), symptom):
            paths = [str(home / entry) for entry in culprits]
            finding = Finding(
                about="home",
                test=symptom.test,
                dimension=Dimension.SHARED_STATE,
                culprits=tuple(paths),
                detail=f"Its result depends on {listing(paths)} in the home folder.",
                cure="Have the test make what it needs, with HOME pointed at a temp folder.",
                failure=run.results.failures.get(symptom.test or "", ""),
            )
            return StepResult(findings=[finding])
    return StepResult()


def _confirmed(context: Context, hidden: Trial, whole: Trial, symptom: Symptom) -> bool:
    def arms() -> tuple[Trial, Trial]:
        conditions = context.draw()
        return replace(hidden, conditions=conditions), replace(whole, conditions=conditions)

    return compare(context, arms, [symptom.shown_by], mode=context.reference_mode)[0].confirmed
