"""May a change be merged? See docs/gate.md."""
