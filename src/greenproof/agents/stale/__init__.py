"""Acting on a verdict only while it is about this revision. See docs/loops.md."""
