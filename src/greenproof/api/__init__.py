"""Options and the config, and from them each call. Only `Project` is public."""
