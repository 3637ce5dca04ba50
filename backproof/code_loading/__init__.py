"""Loads the definitions of scripts and notebooks, without their training and plots."""

from backproof.code_loading.targets import Loaded, load, split_target

__all__ = ["Loaded", "load", "split_target"]
