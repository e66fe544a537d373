"""What needs jaxlib or a running framework: live objects, StableHLO, and writing protos."""
