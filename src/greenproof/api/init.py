"""Writing a project's first config."""

import json
import os
import re
from pathlib import Path

import yaml

from greenproof.api.config import find_config
from greenproof.api.options import Options
from greenproof.judge.policy import CONFIG_NAMES
from greenproof.measure.sharing import SERVICE_VARIABLES
from greenproof.model.errors import UsageError
from greenproof.model.request import RunRequest
from greenproof.model.text import listing
from greenproof.repo.stored import write_atomically
from greenproof.toolchains.base import Guess
from greenproof.toolchains.known import TOOLCHAINS, guess_checks

_POLICY = """
# Read from a change's base, so that no change can loosen its own gate.
policy:
  # strict: block every changed line that no test runs, and every function that no test notices.
  # balanced: block only a changed function that no test runs or notices, and warn of the rest.
  # advisory: only warn.
  adequacy: balanced
  # A flake that the change brought. block: it fails the gate. freeze: it gets a freeze, and passes.
  patch_flake: block
  # blocked_paths: [".github/"]           # a change to these needs a person's approval
  # exempt: ["scripts/"]                  # adequacy leaves these alone
  # waive: [timezone]                     # errors of these gates or dimensions only warn
  # allowed_services: ["localhost:5432"]  # the check may use these
  # disposable_services: ["localhost:5432"]  # so may mutants and old code, which can destroy data
  # trust_records: true                   # approvals count in CI; have a code owner review them
"""
_CLIENTS = re.compile(
    rb"""psycopg|asyncpg|mysql|mariadb|redis|mongo|memcache|"pg"|/pgx|lib/pq""", re.IGNORECASE
)


def write_config(
    workdir: Path, options: Options, *, may_exist: bool
) -> tuple[Path, str | None, list[str]]:
    """The config's path, its check, and what was done. That is nothing, if it was there."""
    existing = [workdir / name for name in CONFIG_NAMES if (workdir / name).exists()]
    path, said = existing[0] if existing else workdir / CONFIG_NAMES[0], []
    if options.get("force") or not existing:
        said = _write_config(path, options.get("check", "").strip())
    elif not may_exist or options.get("check"):
        raise UsageError(f"{path} exists already.", "Edit it, or replace it with --force.")
    return path, find_config(path, workdir).check.command, said


def _write_config(path: Path, given: str) -> list[str]:
    guesses = [Guess(given, "you named it")] if given else list(guess_checks(path.parent))
    if not guesses:
        raise UsageError(
            f"No test command was recognised in {path.parent}.",
            "Name it, as in `greenproof init -- make test`.",
        )
    guess, *others = guesses
    section = {"command": guess.command} | ({"junit": guess.junit} if guess.junit else {})
    config = yaml.safe_dump({"version": 1, "check": section}, sort_keys=False, width=1000)
    write_atomically(path, (config + _POLICY).encode())
    return [
        f"Wrote {path.name} with the check `{guess.command}`: {guess.because}.",
        *(f"It could also be `{other.command}`: {other.because}." for other in others),
    ]


def admit_services(path: Path, request: RunRequest, used: list[str]) -> str:
    """What was done, or is to do. Only a project that means to use a database gets that unasked."""
    is_meant = _may_use_a_database(request)
    if not used:
        return is_meant * (
            "If the check uses a database, start it, and add its address to `allowed_services` in "
            f"{path.name}. `greenproof doctor` names the address."
        )
    if not is_meant:
        return (
            f"The doctor will report {listing(used)} as a fault, unless you add that to "
            f"`allowed_services` in {path.name}."
        )
    line = f"  allowed_services: {json.dumps(used)}"
    text = re.sub(r"  # allowed_services: \[.*?\]", lambda _: line, path.read_text())
    write_atomically(path, text.encode())
    return (
        f"The policy now admits {listing(used)}. Runs go one at a time, unless each names a "
        "database of its own by GREENPROOF_LANE: see the manual."
    )


def _may_use_a_database(request: RunRequest) -> bool:
    manifests = (name for toolchain in TOOLCHAINS for name in toolchain.manifests)
    files = (path for name in manifests for path in request.workdir.glob(name) if path.is_file())
    named = any(map(os.environ.get, SERVICE_VARIABLES))
    return named or any(_CLIENTS.search(path.read_bytes()) for path in files)
