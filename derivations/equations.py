"""The model's numbered equations, for people to read."""

from dataclasses import dataclass

import sympy as sp

from derivations import network
from derivations.losses import LOSSES, SOFTMAX_LOSSES
from derivations.symbols import K, h, lam, m, w, y


@dataclass(frozen=True)
class Equation:
    name: str
    left: sp.Expr | None  # None where the right side only lists the inputs
    right: sp.Expr
    number: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    notation: str
    equations: tuple[Equation, ...]
    numbered: bool = False  # it is written as on paper, and not as a formula to read back


i, j, k, layer, layers = sp.symbols("i j k l n", integer=True)
J, R, data = sp.symbols("J R data")
Cost, dist = sp.Function("Cost"), sp.Function("dist")
Theta, width = sp.IndexedBase("Theta"), sp.IndexedBase("s")
ENTRIES = {h: sp.IndexedBase("h")[i, k], y: sp.IndexedBase("y")[i, k]}


def model() -> Section:
    """Equations (1) to (5) and their variants."""
    mean, each_cost = network.REDUCTIONS["mean"], sp.IndexedBase("cost")[i]
    one_sample = sp.Sum(Cost(h, y).xreplace(ENTRIES), (k, 1, K))
    linear = Theta[1, k, 0] + sp.Sum(Theta[1, k, j] * sp.IndexedBase("x")[i, j], (j, 1, width[1]))
    ridge = LOSSES["squared"].xreplace({h: linear})
    ranges = (k, 1, width[layer]), (j, 1, width[layer + 1]), (layer, 1, layers)
    squares = sp.Sum(network.PENALTY.subs(w, Theta[layer, j, k]), *ranges)

    def variant(distance: sp.Expr) -> sp.Expr:
        return mean * sp.Sum(distance.xreplace(ENTRIES), (k, 1, K), (i, 1, m)) + R

    return Section(
        "The model",
        "There are m samples, K outputs and n weight matrices; layer l has s[l] units. "
        "Theta[l,j,k] weighs unit k of layer l into unit j of the next; k = 0 is the bias.",
        (
            Equation("cost of one unit", Cost(h, y), LOSSES["cross-entropy"], "1"),
            Equation("cost of one sample", each_cost, one_sample, "2"),
            Equation("data term", data, mean * sp.Sum(each_cost, (i, 1, m)), "3"),
            Equation("penalty", R, lam / (2 * m) * squares, "4"),
            Equation("objective", J, data + R, "5"),
            Equation("any distance", J, variant(dist(h, y)), "5'"),
            Equation("absolute", J, variant(sp.Abs(h - y, evaluate=False)), "5''"),
            Equation("squared", J, variant(LOSSES["squared"]), "5'''"),
            Equation("ridge", J, variant(ridge), "5''''"),
            Equation("softmax cross-entropy", J, variant(SOFTMAX_LOSSES["cross-entropy"])),
        ),
        numbered=True,
    )
