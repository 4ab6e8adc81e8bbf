"""Was a green bought? See docs/guards.md."""
