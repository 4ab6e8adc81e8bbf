"""Measure how far a green test command can be believed.

Only the names in `__all__` are public. The command line is the stable interface to the rest.
"""

__version__ = "0.1.0"

__all__ = ["__version__"]
