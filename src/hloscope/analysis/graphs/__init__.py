"""Graph algorithms that the call graph, the schedulers and other analyses share."""
