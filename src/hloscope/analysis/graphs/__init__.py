"""Algorithms on graphs, behind the call graph and the schedulers."""
