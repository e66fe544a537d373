"""Analyses of a module. They know no file format, terminal or HTML."""
