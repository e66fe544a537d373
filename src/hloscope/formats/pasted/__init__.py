"""HLO as people paste and save it: among prose, in logs, in strings, in old syntax."""
