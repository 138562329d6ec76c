"""Terms over the integers, and the ways to decide whether one always holds."""
