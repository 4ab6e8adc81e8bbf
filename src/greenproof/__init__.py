"""Measure how far a green test command can be believed.

Only the names in `__all__` are public. The command line is the stable interface to the rest.
"""

from greenproof.rules.matrix import Cell, Decision, Run, classify
from greenproof.rules.staleness import CommitMeta, JudgeVerdict, StalenessRule

__version__ = "0.1.0"

__all__ = [
    "Cell",
    "CommitMeta",
    "Decision",
    "JudgeVerdict",
    "Run",
    "StalenessRule",
    "__version__",
    "classify",
]
