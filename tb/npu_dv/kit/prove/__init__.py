"""Claims about a design's arithmetic, and its netlist run on terms."""
