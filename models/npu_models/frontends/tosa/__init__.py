"""Reads .tosa files."""
