"""What `setup.py` needs to build a compiled wheel. None of it is installed."""
