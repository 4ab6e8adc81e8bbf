"""Whether a check flakes, why, since when, and whose flake it is."""
