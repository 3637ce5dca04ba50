"""A network for either PyTorch or JAX, and a check that is quick enough to run many times."""

from backproof.adapters.frameworks import bind_framework
from backproof.networks import checking
from numeric.rounding import FLOAT64, precision_of
from proofs_check.strategies.networks import Recipe, build

DTYPES = ("float64", "float32", "float16", "bfloat16")


def network(log_sigmoid, hidden, first_penalised=1):
    def loss(thetas, X, Y, lam):
        a = X
        for theta in thetas:
            z = a @ theta[:, 1:].T + theta[:, 0]
            a = hidden(z)
        cost = -(Y * log_sigmoid(z) + (1 - Y) * log_sigmoid(-z)).sum()
        squares = sum((theta[:, first_penalised:] ** 2).sum() for theta in thetas)
        return cost / len(X) + lam / (2 * len(X)) * squares

    return loss


def spot_check(target, dtype=None, fields=None, objective=None):
    """The verdicts on a few ordinary cases of one shape."""
    binding = bind_framework(target, dtype and precision_of(dtype), fields)
    objective, subject = objective or binding.objectives[0], binding.subject
    sizes = (2, 3, 4, 2)[: max(subject.space.depths[:2]) + 1]
    recipes = [Recipe(sizes, 3, lam, "dense", seed) for seed, lam in enumerate((0.0, 0.5, 3.0))]
    cases = [build(r, objective, subject.space, subject.precision or FLOAT64) for r in recipes]
    return {checking.run_case(binding, "", case, objective).verdict for case in cases}
