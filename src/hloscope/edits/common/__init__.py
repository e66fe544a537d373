"""What the edits and the passes share, and users do not see."""
