"""Was a green bought? A guard is a function of an `Inspection`, listed in `steps.py`."""
