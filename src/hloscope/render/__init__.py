"""Reports and graphs as HTML, SVG, DOT and trees. It computes no answer."""
