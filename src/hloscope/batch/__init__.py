"""Asking one question of many modules, in parallel."""
