"""Compares modules by their structure, whatever their names, metadata and order.

`labels` puts what one instruction says into a canonical form, and `digests` hashes whole
computations from those labels. `comparison` pairs the computations of two modules, `matching`
pairs the instructions of two that are not equal, and `differences` says how each pair differs.
"""
