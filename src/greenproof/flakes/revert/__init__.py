"""Who owns a flake: the patch or the harness? See docs/flaky-tests.md."""
