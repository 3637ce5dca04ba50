"""Whether a mutant is truly faulty, from its numbers beside the original's. Never uses backproof.

A layer is faulty if a gradient changes. A network is faulty if one of its first steps changes.
These are not faults, because a right program could have been written that way:

- a step that is only scaled, by one positive factor for all parameters;
- plain gradient descent on the loss, or on another loss if the program computes none;
- other constants in the optimiser or the clipping;
- an optimiser that takes the same first step, and only remembers earlier steps differently.
"""

import ast
from functools import cache

import numpy as np

from tests.stress.lines import running
from tests.stress.lines.programs import LayerFile

FAULTY, HARMLESS, BROKEN = "faulty", "harmless", "broken"
# Relative to an array's norm. It is far above the rounding error of a float32 step.
_TOLERANCE = 1e-3
# What the optimisers in tests/written call their constants, and the sizes and counts beside them.
_SETTINGS = {"eta", "mu", "lr", "beta1", "beta2", "eps", "t", "learning_rate", "batch_size"}
_SETTINGS |= {"epoch", "start", "step", "position", "window", "n_chars", "n_hidden"}
_SETTINGS |= {"loss", "total"}


def _same(got, right):
    for a, b in zip(got, right, strict=True):
        # A gradient of shape (1, n) serves as well as one of shape (n,).
        a, b = np.squeeze(a), np.squeeze(b)
        if a.shape != b.shape or np.linalg.norm(a - b) > _TOLERANCE * np.linalg.norm(b):
            return False
    return True


def _proportional(got, right):
    if not right:
        return True
    factor = sum(map(np.vdot, got, right)) / sum(map(np.vdot, right, right))
    return factor > 0 and _same(got, [factor * b for b in right])


def _same_signs(got, right):
    return all(np.array_equal(np.sign(a), np.sign(b)) for a, b in zip(got, right, strict=True))


def _require_finite(arrays):
    if not all(np.isfinite(array).all() for array in arrays):
        raise FloatingPointError("A result is not finite.")


def _without_constants(node):
    """A line's structure with its constant operands left out, or None if all of it is constant."""
    match node:
        case ast.Constant() | ast.operator() | ast.unaryop() | ast.expr_context():
            return None
        case ast.Name(name):
            return None if name in _SETTINGS else name
        case ast.UnaryOp(_, operand):
            return _without_constants(operand)
        case ast.BinOp(left, operator, right):
            a, b = _without_constants(left), _without_constants(right)
            if a and (b or isinstance(operator, ast.Pow)):
                return a, type(operator), b or ast.dump(right)
            return a or b
    parts = map(_without_constants, ast.iter_child_nodes(node))
    return type(node), type(getattr(node, "op", None)), getattr(node, "attr", None), *parts


def _changes_only_constants(mutant):
    old, new = (ast.parse(source) for source in (mutant.program.source, mutant.source))
    return _without_constants(old) == _without_constants(new)


def _layer_results(file, source):
    return [layer.backward() for layer in running.driven_layers(file, source)]


@cache
def _original(program):
    observe = _layer_results if isinstance(program, LayerFile) else running.first_steps
    return observe(program, program.source)


@cache
def _descents(network, loss):
    """The negative gradient at each step, clipped if the program clips it."""
    steps = _original(network)
    gradients = (running.central_differences(loss, s.parameters, s.variables) for s in steps)
    return [[-part.clip(-network.clip, network.clip) for part in parts] for parts in gradients]


def _layer_is_faulty(mutant, results):
    pairs = zip(results, _original(mutant.program), strict=True)
    return not all(_same(a[0], b[0]) and _proportional(a[1], b[1]) for a, b in pairs)


def _network_is_faulty(mutant, got):
    network = mutant.program
    right = [step.changes for step in _original(network)]
    if mutant.line in network.lines(network.optimiser):
        got = got[:1]
        if _changes_only_constants(mutant) and _same_signs(got[0], right[0]):
            return False
    descents = (_descents(network, loss) for loss in (network.loss, *network.other_losses))
    return not any(all(map(_proportional, got, allowed)) for allowed in (right, *descents))


def classify(mutant):
    """BROKEN if it raises, or if its first results are not finite. Otherwise as described above."""
    program = mutant.program
    try:
        with running.quietly():
            if isinstance(program, LayerFile):
                results = _layer_results(program, mutant.source)
                _require_finite(a for gradients, changes in results for a in gradients + changes)
            else:
                results = [step.changes for step in running.first_steps(program, mutant.source)]
                _require_finite(a for changes in results for a in changes)
    except Exception:
        return BROKEN
    if isinstance(program, LayerFile):
        return FAULTY if _layer_is_faulty(mutant, results) else HARMLESS
    if not _network_is_faulty(mutant, results):
        return HARMLESS
    try:
        running.execute(mutant.source + program.driver)
    except Exception:
        return BROKEN
    return FAULTY
