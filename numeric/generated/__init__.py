# Generated from derivations/codegen/generator.py by `backproof generate`. Do not edit.
"""Pieces that numeric.kernels joins."""
