"""Can the check be trusted? See docs/doctor.md."""
