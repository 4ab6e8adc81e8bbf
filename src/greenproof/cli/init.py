"""`init` and `schema`."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from greenproof.agents.hook_status import remaining_steps
from greenproof.agents.hosts import HOSTS
from greenproof.api.first_run import FirstRun, run_once
from greenproof.api.init import admit_services, write_config
from greenproof.api.options import InitOptions, Options
from greenproof.api.requests import build_request, progress_of
from greenproof.api.schemas import SCHEMAS
from greenproof.cli.ending import Ending, answered
from greenproof.cli.flags import Json, argument, takes
from greenproof.github.workflow import plan_workflow
from greenproof.model.errors import GreenproofError, Interrupted, UsageError
from greenproof.model.observation import describe_exit
from greenproof.model.text import duration, listing
from greenproof.model.values import parse_name, sentence
from greenproof.model.verdict import Verdict
from greenproof.report.console import Page, print_warnings


@takes(InitOptions)
def init(workdir: Path, options: Options) -> Ending:
    """Find the test command, write a short greenproof.yml, and run the check once."""
    # Read first, so that a bad file leaves nothing half done.
    hosts = [HOSTS[name] for name in dict.fromkeys(options.get("agent", ()))]
    add_hooks = [host.plan_hook(workdir) for host in hosts]
    add_workflow = plan_workflow(workdir) if options.get("ci") else None
    path, check, written = write_config(workdir, options, may_exist=bool(hosts or add_workflow))
    keys: dict[str, object] = {"config": str(path), "check": check, "first_run": None}
    if hosts:
        keys["settings"] = str(workdir / hosts[0].settings)
    said = [*written, *(add_hook() for add_hook in add_hooks)]
    if add_workflow:
        keys["workflow"], what_to_do = add_workflow(check or "")
        said.append(what_to_do)
    verdict, seen, output, on_services = Verdict(result=keys), None, "", ""
    try:
        if written:
            request = build_request(workdir, {})
            seen = run_once(request, progress_of(options), options.get("timeout"))
            keys["first_run"], on_services = seen, admit_services(path, request, seen.services)
            verdict = replace(verdict, warnings=[seen.trouble] if seen.trouble else [])
            output = seen.output
    except GreenproofError as error:
        warning = f"The check could not run. {error.cause} {error.fix}"
        verdict, output = replace(verdict, warnings=[warning]), error.output
    except Interrupted as stop:
        verdict = verdict.stopped_by(stop)

    def show() -> None:
        page = Page(sys.stdout)
        for line in said:
            page.line(line)
        if seen:
            _print_run(page, seen, on_services)
        print_warnings(page, verdict.warnings)
        page.quote(output, indent=2, lines=slice(-8, None))
        page.line()
        steps = "commit what was written, and run `greenproof gate` on a change."
        page.line(("Next: ", "bold"), "see to the warning, " * bool(verdict.warnings), steps)
        if hosts:
            page.line("The agent skips the hook in silence until you do this:")
            for step in remaining_steps([host.name for host in hosts]):
                page.line(step, indent=2)
            page.line("After its next answer, `greenproof hook status` says whether the hook ran.")

    return Ending(verdict, show)


def _print_run(page: Page, seen: FirstRun, on_services: str) -> None:
    def row(label: str, text: str, style: str = "bold") -> None:
        page.line((f"{label:10}", style), text, indent=2, wrap=False)

    page.line()
    page.line("It ran once, on a snapshot:")
    failed = f": {listing(seen.failed)}" if seen.failed else ""
    under = f" under {seen.runner}" if seen.runner else ""
    counts = f"{seen.tests:,}{under}, {seen.skipped} skipped, " if seen.tests else ""
    row("tests", f"{counts}{len(seen.failed)} failed{failed}" if counts else "none reported")
    row("time", f"{duration(seen.seconds)}, {describe_exit(seen.exit_code)}")
    row("services", listing(seen.services, len(seen.services)) or "none seen")
    if on_services:
        page.line(on_services, indent=12)
    if not seen.features:
        return
    page.line()
    page.line("This project gets:")
    lacking: dict[str, list[str]] = {}
    for offer in seen.features:
        if offer.available:
            page.line(
                ("yes  ", "green"), offer.name, offer.detail and f": {offer.detail}", indent=2
            )
        else:
            lacking.setdefault(offer.detail, []).append(offer.name)
    for way, names in lacking.items():
        for name in names:
            page.line(("no   ", "yellow"), name, indent=2)
        page.line((way, "dim"), indent=9)


def schema(
    name: Annotated[str, argument("NAME", ", ".join(SCHEMAS))],
    as_json: Json = False,
) -> Ending:
    """Print the JSON Schema of a file format, or of what --json prints."""
    try:
        generate = SCHEMAS[parse_name(name, SCHEMAS)]
    except ValueError as error:
        raise UsageError("There is no such schema.", sentence(error)) from None
    found = {"$schema": "https://json-schema.org/draft/2020-12/schema", **generate()}
    return answered(lambda: print(json.dumps(found, indent=1)), schema=found)
