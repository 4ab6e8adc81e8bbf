"""Do the tests prove the change? Coverage and mutants. See docs/gate.md."""
