"""Stored pickles of a `Dump` look for `StoredFile` here. It lives in `files/stored.py`."""

from hloscope.formats.files.stored import StoredFile

__all__ = ["StoredFile"]
