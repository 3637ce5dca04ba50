"""Judges another implementation of a loss and its gradient."""
