"""`init` and `schema`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from greenproof.agents.hosts import HOSTS
from greenproof.api.init import write_config
from greenproof.api.options import InitOptions, Options
from greenproof.api.schemas import SCHEMAS
from greenproof.cli.ending import Ending, answered
from greenproof.cli.flags import Json, argument, takes
from greenproof.model.errors import UsageError
from greenproof.model.values import parse_name, sentence
from greenproof.report.console import Page


@takes(InitOptions)
def init(workdir: Path, options: Options) -> Ending:
    """Find the test command, and write a short greenproof.yml."""
    # Read first, so that a bad file leaves nothing half done.
    hosts = [HOSTS[name] for name in dict.fromkeys(options.get("agent", ()))]
    add_hooks = [host.plan_hook(workdir) for host in hosts]
    path, check, said = write_config(workdir, options, may_exist=bool(hosts))
    keys = {"config": str(path), "check": check}
    said += [add_hook() for add_hook in add_hooks]
    if hosts:
        keys["settings"] = str(workdir / hosts[0].settings)

    def show() -> None:
        page = Page(sys.stdout)
        for line in said:
            page.line(line)
        page.line(("Next: ", "bold"), "commit that, and run `greenproof gate` on a change.")

    return answered(show, **keys)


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
