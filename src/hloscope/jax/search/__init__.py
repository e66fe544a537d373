"""Searches of the values that a module computes, by running instrumented copies of it."""
