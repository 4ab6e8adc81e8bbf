"""Reading source code: which lines a change made, and how they can be mutated."""
