"""What the user asks for: the config file, and the values in it and in flags."""
