"""Records what NumPy, PyTorch or JAX code computes, as a graph."""
