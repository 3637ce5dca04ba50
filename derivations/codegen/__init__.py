"""Turns the derivations into source text."""
