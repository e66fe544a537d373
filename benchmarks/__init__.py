"""Benchmarks of hloscope beside XLA. Run them with `python -m benchmarks`."""
