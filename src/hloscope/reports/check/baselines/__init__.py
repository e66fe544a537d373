"""Baselines: a module's figures, their file, and the rule that none of them may grow."""
