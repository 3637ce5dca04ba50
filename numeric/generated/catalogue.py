# Generated from the tables of derivations by `backproof generate`. Do not edit.


ACTIVATIONS = (
    "sigmoid",
    "tanh",
    "softsign",
    "hardtanh",
    "sin",
    "identity",
    "relu",
    "leaky_relu",
    "elu",
    "softplus",
    "mish",
    "silu",
    "gelu",
    "gelu_tanh",
    "hardswish",
    "selu",
)

LOSSES = (
    "cross-entropy",
    "absolute",
    "squared",
)

FUSED = (
    ("sigmoid", "cross-entropy"),
    ("softmax", "cross-entropy"),
)

REDUCTIONS = {
    "mean": "1/m",
    "sum": "1",
    "mean-all": "1/(K*m)",
}
