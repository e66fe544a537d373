"""Which instructions copy an array, and why XLA put them there."""
