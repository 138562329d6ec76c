"""The runner, regressions, resuming, replay and reports."""
