"""Checks any operation on named tensors against its definition, which is a graph."""
