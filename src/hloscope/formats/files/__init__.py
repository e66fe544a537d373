"""Finding the bytes of a module: streams, archives, and the names of files in a dump."""
