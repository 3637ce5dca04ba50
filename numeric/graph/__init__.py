"""Runs a graph: under NumPy, under NumPy with a rounding bound on each value, and in Arb."""
