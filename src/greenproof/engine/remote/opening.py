"""From a runner's name to the runner. Each is imported only if it is named."""

from importlib.util import find_spec

from greenproof.engine.runner import LocalRunner, Runner
from greenproof.model.errors import UsageError


def open_runner(name: str, *, apart: bool = False) -> Runner:
    scheme = name.partition("://")[0]
    if scheme == "ssh":
        from greenproof.engine.remote.pipes import SshRunner

        return SshRunner(name, apart=apart)
    if scheme in ("podman", "docker"):
        from greenproof.engine.remote.pipes import ContainerRunner

        return ContainerRunner(name)
    if scheme == "dask":
        if not find_spec("distributed"):
            raise UsageError(
                "Dask is not installed beside greenproof.",
                'Install the extra, as with `pipx install ".[dask]"` in the clone.',
            )
        from greenproof.engine.remote.dask import DaskRunner

        return DaskRunner(name, apart=apart)
    return LocalRunner()
