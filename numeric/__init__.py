"""Numbers: generated kernels, rigorous enclosures and rounding bounds."""
