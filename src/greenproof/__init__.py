"""Measure how far a green test command can be believed.

Only the names in `__all__` are public. The command line is the stable interface to the rest.
"""

from greenproof.rules.matrix import Cell, Decision, Run, classify

__version__ = "0.1.0"

__all__ = ["Cell", "Decision", "Run", "__version__", "classify"]
