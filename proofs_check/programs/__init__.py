"""Judges a backward pass that was traced together with its forward pass."""
