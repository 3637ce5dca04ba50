"""Whole checks of a dense network, which join the judge with the diagnosis."""
