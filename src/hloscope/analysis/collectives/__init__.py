"""Which instructions communicate, between which devices, and what they send."""
