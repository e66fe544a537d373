"""Reading and writing modules."""
