"""Fitting a classifier on the generated kernels, to a small J or to a small certificate."""
