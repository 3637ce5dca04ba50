"""The files that backproof writes for later: counterexamples and test vectors."""
