"""Networks, their layer norms, and checkable witnesses that their units lie in the classes K_k."""

from numeric.inclusion.builder import Combination, RadiusExceeded, Witness, witness
from numeric.inclusion.checker import objections, verify
from numeric.inclusion.network import Network
from numeric.inclusion.norms import layer_norms

__all__ = [
    "Combination",
    "Network",
    "RadiusExceeded",
    "Witness",
    "layer_norms",
    "objections",
    "verify",
    "witness",
]
