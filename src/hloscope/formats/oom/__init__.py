"""Reads the errors that XLA raises when a program does not fit in memory."""
