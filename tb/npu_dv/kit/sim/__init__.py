"""The simulators: finding them, building for them, running them and judging how they ended."""
