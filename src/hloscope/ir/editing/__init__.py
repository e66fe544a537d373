"""What edits of the IR are made of: preconditions, two-way links, order and names."""
