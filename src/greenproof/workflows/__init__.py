"""Experiments: each plans trials, and reads their observations through the rules."""
