"""What the sandbox keeps from a check."""

import re
from pathlib import Path

_IN_HOME = (
    ".aws",
    ".azure",
    ".claude",
    ".claude.json",
    ".codex",
    ".config/gcloud",
    ".config/gh",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh",
)
SECRET_NAME = re.compile(
    r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|APIKEY|(API|ACCESS|PRIVATE)_KEY)(_|$)"
    r"|^(PGPASSWORD|SSH_AUTH_SOCK)$",
    re.IGNORECASE,
)


def credential_paths() -> list[Path]:
    """Those that exist on this machine."""
    return [path.resolve() for name in _IN_HOME if (path := Path.home() / name).exists()]
