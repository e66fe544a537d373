"""Dead code elimination: what may be narrowed, what is left of it, and the edits."""
