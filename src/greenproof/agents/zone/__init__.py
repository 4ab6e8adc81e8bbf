"""The agent's own zone under `run --isolate`. See docs/loops.md."""
