"""The right answer for a dense network, with its rounding bound, from the graph."""
