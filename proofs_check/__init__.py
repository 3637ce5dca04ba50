"""Claims about the mathematics, and checks of other implementations."""
