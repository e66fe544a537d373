"""XLA's binary protos. Importing this package, or `sniff`, does not import protobuf."""
