"""State a conjecture, and get back a shrunk counterexample in exact fractions."""

from backproof import theory


@theory.claim("squares", evidence="exact", given={"F": theory.function_classes()})
def squares(F):
    """Squaring every function at most doubles the Rademacher complexity."""
    squared = [[value**2 for value in f] for f in F]
    return theory.AtMost(theory.complexity(squared), 2 * theory.complexity(F))


print(theory.run(squares))
