"""Edits that reach across computations."""
