"""Finds how foreign code is called and how it lays out its arrays."""
