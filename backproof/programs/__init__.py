"""Runs code as it was written, under the tracer: layers, whole networks and training scripts."""
