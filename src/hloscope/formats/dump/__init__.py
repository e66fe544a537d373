"""Sources that hold many modules: dump folders, profiles, and texts with one after another."""
