"""All that is known of languages and their test runners. One `Toolchain` a language."""
