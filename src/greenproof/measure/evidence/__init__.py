"""The runs that are kept, so that a later call can add to them."""
