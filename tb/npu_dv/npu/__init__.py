"""The benches of our own NPU."""
