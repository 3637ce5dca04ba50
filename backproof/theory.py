"""State a conjecture about Rademacher complexity, and search for an exact counterexample."""

from numeric.inclusion import Network, layer_norms, verify, witness
from numeric.rademacher import complexity, lower_bounds, population_complexity
from proofs_check.claims.claim import claim, provided
from proofs_check.claims.relations import AtMost, Equal
from proofs_check.claims.runner import run
from proofs_check.strategies.classes import (
    activations,
    feature_matrices,
    function_classes,
    networks,
    radii,
)

__all__ = [
    "AtMost",
    "Equal",
    "Network",
    "activations",
    "claim",
    "complexity",
    "feature_matrices",
    "function_classes",
    "layer_norms",
    "lower_bounds",
    "networks",
    "population_complexity",
    "provided",
    "radii",
    "run",
    "verify",
    "witness",
]
