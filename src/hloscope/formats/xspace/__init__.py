"""Reads profiles: the `XSpace` in an `.xplane.pb`."""
