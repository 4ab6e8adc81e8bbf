"""Snapshots of a working tree, made with the git program."""
