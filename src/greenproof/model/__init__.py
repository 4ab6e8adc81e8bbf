"""The types that all parts share. No I/O."""
