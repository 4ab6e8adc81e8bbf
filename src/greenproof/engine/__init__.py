"""Turns trials into observations."""
