"""The Stop hook, which words the gate's result for an agent. See docs/agents.md."""
