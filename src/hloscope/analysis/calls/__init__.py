"""Who calls whom, and how many times."""
