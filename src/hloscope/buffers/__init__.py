"""Where a module's values lie in memory, and when: XLA's buffer assignment, read or modelled."""
