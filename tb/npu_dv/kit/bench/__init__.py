"""Benches, their stimulus, and playing a case."""
