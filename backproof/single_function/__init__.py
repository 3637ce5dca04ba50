"""Checking one activation or loss: the call, the ways to run foreign code, and the report."""
