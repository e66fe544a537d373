"""The grammars of shapes, shardings, literals and attribute values. They know no graph."""
