"""Checks one activation or loss, and its slope, at exact inputs."""
