"""Rademacher bounds for l1-constrained networks. docs/theory.md has the notation and proofs."""
