"""Scoreboards, comparison rules, explanations and coverage bins."""
