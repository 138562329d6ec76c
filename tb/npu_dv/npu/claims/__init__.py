"""What is proved of each of our blocks, a file a block."""
