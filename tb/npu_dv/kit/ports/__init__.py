"""A design's ports, the harness around them, and the transports that carry beats."""
