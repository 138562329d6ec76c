"""Errors, failures, paths and files."""
