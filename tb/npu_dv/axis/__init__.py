"""AXI-Stream: beats, stalls, protocol rules and the transports that carry them."""
