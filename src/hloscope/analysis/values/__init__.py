"""The parts of the dataflow, of aliasing and of live ranges."""
