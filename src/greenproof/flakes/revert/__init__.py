"""Who owns a flake: the patch or the harness? See docs/revert-control.md."""
