"""The mutable IR. It knows no analysis and no file format."""
