"""Runs numpy code on terms in place of numbers."""
