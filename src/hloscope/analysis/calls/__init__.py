"""Which computations call which, and how many times each one runs."""
