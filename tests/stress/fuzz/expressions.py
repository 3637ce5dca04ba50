"""Expressions, from the parser on to everything that is derived from them."""

import re
from contextlib import suppress
from importlib import import_module

from derivations.errors import InputError
from numeric.generated.catalogue import ACTIVATIONS
from numeric.objective import Objective
from tests.stress.fuzz.changes import spoil_text
from tests.stress.fuzz.harness import Target

VARIABLES = {"hidden": ["t"], "output": ["t"], "loss": ["h", "h", "y"], "penalty": ["lam", "m"]}
FUNCTIONS = ["exp", "log", "sqrt", "abs", "sign", "cos", "tan", "sinh", "cosh", "atan", "erf"]
FUNCTIONS += ["erfc", "expm1", "log1p", *ACTIVATIONS]
PLAIN = ("0", "1", "2", "3", "-1", "0.5", "0.1", "1.702", "0.54", "0.7654321", "(1/3)", "pi", "e")
EXTREME = ("99", "-100", "308", "1e308", "1e-308", "5e-324", "1e30", "0.123456789012345", "9" * 60)
TOKENS = (*"()+-*/,.<>=&|~[]:_ejt", "**", " if ", " else ", " and ", "lambda:", "1j", "True", "0x9")


def expression(rng, field, depth):
    def part():
        return expression(rng, field, depth - rng.choice((1, 1, 2)))

    def condition():
        test = f"{part()} {rng.choice(('<', '<=', '>', '>='))} {part()}"
        return f"({test}) {rng.choice('&|')} ({condition()})" if rng.random() < 0.2 else test

    if depth <= 0:
        return rng.choice(rng.choices((VARIABLES[field], PLAIN, EXTREME), (6, 3, 1))[0])
    match rng.randrange(7 if field == "penalty" else 11):
        case 0 | 1 | 2 | 3:
            return f"({part()} {rng.choice('+-*/')} {part()})"
        case 4:
            return f"({part()})**{rng.choice(PLAIN + EXTREME[:2])}"
        case 5:
            return f"({part()})**({part()})"
        case 6 if field == "penalty":
            return f"sqrt({part()})"
        case 7:
            return f"{rng.choice(('max', 'min'))}({part()}, {part()})"
        case 8:
            return f"({part()} if {condition()} else {part()})"
    return f"{rng.choice(FUNCTIONS)}({part()})"


def grammatical(rng, field=None, deepest=4):
    field = field or rng.choice(list(VARIABLES))
    text = expression(rng, field, rng.randint(1, deepest))
    if rng.random() < 0.15:  # one shape, nested in itself
        variable, shape = VARIABLES[field][0], expression(rng, field, 2)
        text = variable
        for _ in range(rng.choice((2, 3, 5, 12))):
            text = f"({text})".join(re.split(rf"\b{variable}\b", shape))[:2000]
    return field, text


def misspelt(rng):
    field, text = grammatical(rng, deepest=2)
    return field, spoil_text(rng, text, TOKENS)


def parse(case):
    field, text = case
    return Objective(**{"loss": "squared", field: text})


def derive(case):
    """What `derive` prints, and both routes to the numbers that `check` uses."""
    import numpy as np

    from backproof import compare
    from derivations import typeset, worked
    from derivations.effort import limited_effort
    from numeric.case import as_case
    from numeric.dense.balls import enclose
    from numeric.graph.dense import definition_of

    objective = parse(case)
    thetas = [np.array([[0, 1], [0.5, -30]]), np.array([[0.25, 1, -0.5]])]
    point = thetas, [[0], [0.75]], [[1], [0]], 0.5
    with suppress(InputError):
        compare(1.0, thetas, *point, objective)
    with suppress(InputError):
        enclose(as_case(*point, objective), objective, thetas)
    with limited_effort("This derivation"):
        sections = worked.of_objective(definition_of(objective, 2))
    for section in sections:
        for equation in section.equations:
            typeset.as_formula(equation.right), typeset.as_latex(equation.right)


def analyse(case):
    from numeric import lipschitz

    analysis = lipschitz.analyse(case[1])
    return analysis.r1, analysis.r2, analysis.lipschitz


def compile_kernel(case):
    from numeric.kernels import apply_activation

    apply_activation(case[1], [-800, -1, 0, 1e-300, 0.5, 1e300])


def _warmed(make, run, cases, seconds):
    def warm_up():
        import_module("sympy.physics.units")  # SymPy loads it within the first simplification
        run(("hidden", "max(t, 0)*tanh(t)/(1 + t**2)"))

    return Target(make, run, cases, seconds, warm_up)


TARGETS = {
    "characters": _warmed(misspelt, parse, 2000, 15),
    "grammar": _warmed(grammatical, parse, 400, 15),
    "derivation": _warmed(grammatical, derive, 120, 20),
    "analysis": _warmed(lambda rng: grammatical(rng, "hidden", 3), analyse, 60, 30),
    "kernel": _warmed(lambda rng: grammatical(rng, "hidden", 3), compile_kernel, 8, 30),
}
