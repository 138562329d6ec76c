"""A cocotb verification environment for an int8 NPU."""
