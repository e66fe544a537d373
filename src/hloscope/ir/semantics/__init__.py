"""What each opcode means: the rules that its instructions must obey, and their shapes."""
