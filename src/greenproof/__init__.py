"""Measure how far a green test command can be believed.

Only the names in `__all__` are public.
"""

# Nothing is imported until a name is used, since the command cannot answer a signal before this
# module has loaded. That goes for `typing` too: type checkers know this constant by its name.
TYPE_CHECKING = False

__version__ = "0.2.0"

__all__ = [
    "Cell",
    "CommitMeta",
    "Decision",
    "Finding",
    "GreenproofError",
    "JudgeVerdict",
    "Project",
    "Run",
    "StalenessRule",
    "Verdict",
    "__version__",
    "classify",
]

_MODULES = ("model.decision", "model.verdict", "agents.stale.rule", "api.project")

if TYPE_CHECKING:
    from greenproof.agents.stale.rule import CommitMeta, JudgeVerdict, StalenessRule
    from greenproof.api.project import Project
    from greenproof.model.decision import Cell, Decision, Run, classify
    from greenproof.model.errors import GreenproofError
    from greenproof.model.findings import Finding
    from greenproof.model.verdict import Verdict
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for path in _MODULES if name in __all__ else ():
            module = import_module(f"{__name__}.{path}")
            if hasattr(module, name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
