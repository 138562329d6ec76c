"""Functional coverage, sampled from the beats that crossed the streams."""
