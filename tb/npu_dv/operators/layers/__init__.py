"""Whole layers for an accelerator of a user's: its limits, what its driver sees, and tests."""
