"""The reports. Each answers one question about a module, as plain dataclasses."""
