"""Values, the buffers that hold them, and the times at which they are live.

`dataflow`, `aliasing` and `live_ranges` each answer for one class of XLA, and each builds on the
one before. Start with `dataflow`, which explains the tables that they share.
"""
