"""Which positions a module needs, and why the others are dead."""
