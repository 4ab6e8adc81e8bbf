"""The agent's own zone under `run --isolate`. See docs/agent-zone.md."""
