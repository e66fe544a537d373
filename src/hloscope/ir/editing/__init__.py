"""What edits of the IR are made of: arguments, preconditions, two-way links, order and names."""
