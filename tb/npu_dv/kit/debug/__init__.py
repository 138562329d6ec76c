"""Shrinking a failure, and viewing its waves."""
