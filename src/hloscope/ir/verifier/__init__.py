"""XLA's `HloVerifier`, with layouts ignored and mixed precision allowed.

`semantics` says what is wrong with one instruction, given its operands' shapes and its callees'
signatures. The files here have the rules that look further, and `walk` applies them all.

Two versions of XLA were consulted, and a module is refused only if both refuse it.
"""
