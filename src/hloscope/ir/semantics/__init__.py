"""What each opcode means: the rules that its instructions must obey, and their shapes.

There are two questions to ask, `problems.problems` and `inference.infer`. The answers are in one
file per family of opcodes, as rows that `table` gathers. `rules` says what a row holds.
"""
