"""The command line: it parses options and renders reports, and computes nothing itself."""
