"""Perturbing a check, and naming the cause of what breaks. See docs/doctor.md."""
