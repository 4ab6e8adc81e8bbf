"""The agent loop. See docs/loops.md."""
