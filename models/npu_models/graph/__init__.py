"""Layers joined by tensors, and a model file as steps."""
