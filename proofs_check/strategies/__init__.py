"""Hypothesis strategies for the inputs of checks and claims."""
