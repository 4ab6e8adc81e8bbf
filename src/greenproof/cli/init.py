"""`greenproof init`."""

import sys
from pathlib import Path

from greenproof.api.init import write_config
from greenproof.cli.ending import Ending, answered
from greenproof.cli.flags import takes
from greenproof.hosts.list import HOSTS
from greenproof.render.console import Page
from greenproof.settings.options import InitOptions, Options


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
        for sentence in said:
            page.line(sentence)
        page.line(("Next: ", "bold"), "commit that, and run `greenproof doctor`.")

    return answered(show, **keys)
