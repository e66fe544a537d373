"""What a module computes and moves, and which lines of the program that is owed to."""
