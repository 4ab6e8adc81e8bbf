"""Every way to excuse a fault, behind one loader and one rule. See docs/excuses.md."""
