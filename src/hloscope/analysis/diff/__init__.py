"""Matching two modules by structure."""
