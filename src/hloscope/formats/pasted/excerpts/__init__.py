"""Makes a valid, partial module of a few instructions, or of a text that was cut short."""
