"""Matching paths against the globs of flags and the policy."""

from collections.abc import Callable, Sequence

from greenproof.rules.halts import UsageError


def matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Globs as in .gitignore."""
    if not globs:
        return lambda _: False
    # Slow to import, and most calls give no glob.
    from pathspec import GitIgnoreSpec

    try:
        lines = ("/" + glob[2:] if glob.startswith("./") else glob for glob in globs)
        return GitIgnoreSpec.from_lines(lines).match_file
    except ValueError as error:
        raise UsageError(f"{error}.", "Write globs as in .gitignore.") from None
