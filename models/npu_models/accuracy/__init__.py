"""Floating-point operations at two levels: the ideal, and a model of a datapath."""
