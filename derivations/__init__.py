"""The mathematics in SymPy, and the code generated from it."""
