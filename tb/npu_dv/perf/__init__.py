"""Measurements of speed, for `make bench`."""
