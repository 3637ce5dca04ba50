"""The model's equations, and those derived for one objective, for people to read."""

from dataclasses import dataclass

import sympy as sp

from derivations import backprop, expressions, network
from derivations.activations import ACTIVATIONS
from derivations.effort import limited_effort
from derivations.losses import LOSSES, SOFTMAX_LOSSES
from derivations.network import L, S
from derivations.stable import Sigmoid, stabilise
from derivations.symbols import K, h, lam, m, t, w, y, z


@dataclass(frozen=True)
class Equation:
    name: str
    left: sp.Expr
    right: sp.Expr
    number: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    notation: str
    equations: tuple[Equation, ...]


i, j, k, layer, layers = sp.symbols("i j k l n", integer=True)
J, R, data, delta = sp.symbols("J R data delta")
Cost, cost, dist, rho = (sp.Function(name) for name in ("Cost", "cost", "dist", "rho"))
Theta, width = sp.IndexedBase("Theta"), sp.IndexedBase("s")
Z = sp.MatrixSymbol("Z", network.fan_out, m)
ENTRIES = {h: sp.IndexedBase("h")[i, k], y: sp.IndexedBase("y")[i, k]}


def model() -> Section:
    """Equations (1) to (5) and their variants."""
    mean, each_cost = network.REDUCTIONS["mean"], sp.IndexedBase("cost")[i]
    one_sample = sp.Sum(Cost(h, y).xreplace(ENTRIES), (k, 1, K))
    linear = Theta[1, k, 0] + sp.Sum(Theta[1, k, j] * sp.IndexedBase("x")[i, j], (j, 1, width[1]))
    ridge = LOSSES["squared"].xreplace({h: linear})

    def variant(distance: sp.Expr) -> sp.Expr:
        return _data_term(distance, mean) + R

    return Section(
        "The model",
        "There are m samples, K outputs and n weight matrices; layer l has s[l] units. "
        "Theta[l,j,k] weighs unit k of layer l into unit j of the next; k = 0 is the bias.",
        (
            Equation("cost of one unit", Cost(h, y), LOSSES["cross-entropy"], "1"),
            Equation("cost of one sample", each_cost, one_sample, "2"),
            Equation("data term", data, mean * sp.Sum(each_cost, (i, 1, m)), "3"),
            Equation("penalty", R, _penalty(lam / (2 * m), with_biases=False), "4"),
            Equation("objective", J, data + R, "5"),
            Equation("any distance", J, variant(dist(h, y)), "5'"),
            Equation("absolute", J, variant(sp.Abs(h - y, evaluate=False)), "5''"),
            Equation("squared", J, variant(LOSSES["squared"]), "5'''"),
            Equation("ridge", J, variant(ridge), "5''''"),
            Equation("softmax cross-entropy", J, variant(SOFTMAX_LOSSES["cross-entropy"])),
        ),
    )


@limited_effort("This objective")
def derived(
    *, hidden: str, output: str, loss: str, reduction: str, penalty: str, penalize_bias: bool
) -> tuple[Section, ...]:
    """The objective with these fields, and what differentiation makes of it."""
    activation, factor = expressions.activation(hidden), expressions.penalty_factor(penalty)
    distance = expressions.distance(loss, output == "softmax")
    weight = network.REDUCTIONS[reduction]
    head = (
        _softmax_head(distance)
        if output == "softmax"
        else _head(distance, expressions.activation(output))
    )
    return (
        Section(
            "This objective",
            "Samples are the columns of A, which is X^T in the first layer and rho of the Z "
            "before in the others. Theta = [b | W], and ones is a row of m ones.",
            (
                Equation("objective", J, _data_term(cost(h, y), weight) + R),
                Equation("cost of one output", cost(h, y), distance),
                Equation("penalty", R, _penalty(factor, with_biases=penalize_bias)),
                Equation("logits of a layer", Z, network.LAYER),
                Equation("hidden activation", rho(t), activation),
                Equation("its slope", _d(rho(t), t), stabilise(backprop.slope(activation))),
            ),
        ),
        Section("Output delta", "For one output h, with logit z and label y.", head),
        _recurrence(weight, factor, penalize_bias),
    )


def _d(function: sp.Expr, variable: sp.Expr) -> sp.Expr:
    return sp.Derivative(function, sp.Symbol(str(variable)), evaluate=False)


def _data_term(distance: sp.Expr, weight: sp.Expr) -> sp.Expr:
    return weight * sp.Sum(distance.xreplace(ENTRIES), (k, 1, K), (i, 1, m))


def _penalty(factor: sp.Expr, *, with_biases: bool) -> sp.Expr:
    ranges = (k, 0 if with_biases else 1, width[layer]), (j, 1, width[layer + 1])
    return factor * sp.Sum(network.PENALTY.subs(w, Theta[layer, j, k]), *ranges, (layer, 1, layers))


def _head(distance: sp.Expr, output: sp.Expr) -> tuple[Equation, ...]:
    outer, inner = backprop.slope(distance, h), stabilise(backprop.slope(output)).subs(t, z)
    steps = (
        Equation("output", h, output.subs(t, z)),
        Equation("its slope", _d(h, z), inner),
        Equation("slope of the cost", _d(cost(h, y), h), outer),
    )
    if output != ACTIVATIONS["sigmoid"] or distance.has(sp.Piecewise):
        chain = {backprop.upstream: _d(cost(h, y), h), backprop.local_slope: _d(h, z)}
        return (*steps, Equation("output delta", delta, backprop.hidden_delta().xreplace(chain)))
    head = backprop.head(distance, output)
    in_outputs = sp.factor(head.delta.xreplace({Sigmoid(z): h, Sigmoid(-z): 1 - h}))
    return (
        *steps,
        Equation("output delta", delta, in_outputs),
        Equation("stable cost", cost(h, y), head.cost),
        Equation("stable output delta", delta, head.delta),
    )


def _softmax_head(distance: sp.Expr) -> tuple[Equation, ...]:
    head = backprop.softmax_head(distance)

    def over_outputs(term: sp.Expr) -> sp.Expr:
        entries = {symbol: sp.IndexedBase(str(symbol))[k] for symbol in (z, h, y)}
        return sp.Sum(term.xreplace(entries), (k, 1, K))

    return (
        Equation("sum over the sample's outputs", S, over_outputs(network.SOFTMAX_TERM)),
        Equation("normaliser", L, network.SOFTMAX_NORMALISER),
        Equation("output", h, network.SOFTMAX),
        Equation("stable cost", cost(h, y), head.cost),
        Equation("slope of the sample's cost in L", backprop.P, over_outputs(head.pull)),
        Equation("output delta", delta, head.delta),
    )


def _recurrence(weight: sp.Expr, factor: sp.Expr, penalize_bias: bool) -> Section:
    def gradient(matrix: sp.MatrixSymbol, penalised: bool) -> sp.Expr:
        through_data = backprop.layer_gradient(matrix)
        through_penalty = sp.MatrixSymbol(f"R_{matrix}", *matrix.shape)
        return sp.MatAdd(through_data, through_penalty) if penalised else through_data

    chain = {backprop.upstream: _d(J, sp.Symbol("a")), backprop.local_slope: _d(rho(z), z)}
    return Section(
        "Recurrence",
        "From the last layer to the first. D is dJ/dZ, and its entries are dJ/dz. R_W and R_b "
        "hold dR/dw for each penalised weight w. a = rho(z) is an entry of the next layer's A.",
        (
            Equation("D of the last layer", _d(J, z), weight * delta),
            Equation("penalty gradient", _d(R, w), factor * backprop.penalty_slope()),
            Equation("weight gradient", _d(J, network.W), gradient(network.W, True)),
            Equation("bias gradient", _d(J, network.b), gradient(network.b, penalize_bias)),
            Equation("input gradient", _d(J, network.A), gradient(network.A, False)),
            Equation("D of a hidden layer", _d(J, z), backprop.hidden_delta().xreplace(chain)),
        ),
    )
