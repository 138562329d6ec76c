"""A bench for each block. A new file here is found by itself."""
