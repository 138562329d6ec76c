"""The vector unit: its instructions, a model of its lanes, and the programs that they run."""
