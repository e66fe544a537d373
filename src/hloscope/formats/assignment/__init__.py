"""Readers of XLA's `BufferAssignment`, from its proto and from the text files of a dump."""
