import pytest
import sympy as sp

from derivations import bounds


@pytest.mark.parametrize("k", range(7))
def test_the_recursion_unrolls_to_the_stated_closed_form(k):
    stated = bounds.closed_form(bounds.radii(k))
    assert sp.expand(bounds.unrolled(k) - stated) == 0


@pytest.mark.parametrize("k", range(1, 6))
def test_the_solution_for_a_symbolic_depth_is_the_closed_form(k):
    solved = bounds.solved_recursion().subs(sp.Symbol("k", integer=True, nonnegative=True), k)
    (total,) = solved.atoms(sp.Sum)
    j, first, last = total.limits[0]
    terms = sum(total.function.subs(j, value) for value in range(first, last + 1))
    radii = [sp.IndexedBase("r")[index] for index in range(k + 1)]
    assert sp.expand(solved.subs(total, terms).doit() - bounds.closed_form(radii)) == 0
