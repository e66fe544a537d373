"""Which instructions depend on which, and which run before which."""
