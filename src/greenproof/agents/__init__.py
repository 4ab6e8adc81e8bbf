"""All that has to do with coding agents."""
