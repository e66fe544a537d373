"""Builds instructions and whole modules from Python, inferring their shapes."""

from hloscope.builder.builder import Builder, build_module

__all__ = ["Builder", "build_module"]
