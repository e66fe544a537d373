"""hloscope: XLA's HLO graph analyses."""
