"""The process that backproof runs in, and the workers that it starts."""
