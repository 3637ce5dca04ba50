"""Adapters that present foreign code to the checks."""
