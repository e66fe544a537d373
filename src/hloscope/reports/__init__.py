"""One question each, answered as plain dataclasses."""
