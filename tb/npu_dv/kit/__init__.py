"""The verification kit. It knows no operator and no NPU."""
