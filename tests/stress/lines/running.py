"""Run a program or a mutant of it from fixed, non-zero parameters, and record what it computes."""

import ast
import io
import warnings
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass

import numpy as np

STEPS = 3  # enough to show a state that is carried wrongly from one step to the next
RATE = 0.3  # for layers that step their own weights
_SPREAD = 0.6  # of the parameters: every term matters, and no sigmoid saturates
_PROBE = 1e-5  # the step of central differences, near the cube root of float64's precision


@dataclass(frozen=True)
class Step:
    parameters: list  # before the step
    changes: list
    variables: dict  # as tests.stress.lines.losses takes them


class _Enough(BaseException):
    """Stops a training loop."""


@contextmanager
def quietly():
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        yield


def execute(code, **names):
    """Run a source or a tree as a main program, and return its variables."""
    np.random.seed(0)  # for the files that do not seed it themselves
    namespace = {"__name__": "__main__", **names}
    with quietly():
        exec(compile(code, "<program>", "exec"), namespace)
    return namespace


def _copied(values):
    return [np.array(np.asarray(value), dtype=float) for value in values]


def _overwrite(parameter, values):
    """Set an array, a tensor or nested lists in place."""
    if not isinstance(parameter, list):
        np.asarray(parameter)[...] = values
    else:
        parameter[:] = values.tolist()


def first_steps(network, source):
    """Each step starts from newly drawn parameters, so that a difference does not carry over."""
    rng = np.random.default_rng(0)
    steps, started = [], []

    def before(variables):
        parameters = list(eval(network.parameters, dict(variables)))
        for parameter in parameters:
            _overwrite(parameter, rng.normal(0, _SPREAD, np.shape(parameter)))
        started[:] = _copied(parameters), variables

    def after(variables):
        old, earlier = started
        new = _copied(eval(network.parameters, dict(variables)))
        if [p.shape for p in new] != [p.shape for p in old]:
            raise ValueError("The step changed the shape of a parameter.")
        changes = [b - a for a, b in zip(old, new, strict=True)]
        steps.append(Step(old, changes, variables | {"before": earlier}))
        if len(steps) == STEPS:
            raise _Enough

    tree = ast.parse(source + network.driver)
    line = network.line_of(network.loop)
    (loop,) = (n for n in ast.walk(tree) if isinstance(n, ast.For) and n.lineno == line)
    first, last = ast.parse("_before(globals() | locals()); _after(globals() | locals())").body
    loop.body = [first, *loop.body, last]
    with suppress(_Enough):
        execute(tree, _before=before, _after=after)
    return steps


class DrivenLayer:
    """One layer on fixed random numbers. `values` holds its inputs, then its parameters."""

    def __init__(self, namespace, layer, stepping):
        self._namespace, self._layer, self._stepping = namespace, layer, stepping
        self._count = len(layer.inputs)
        shapes = list(layer.inputs)
        if layer.arguments is not None:
            self._instance = namespace[layer.name](*layer.arguments)
            shapes += [p.shape for p in self._read(layer.parameters)]
        rng = np.random.default_rng(0)
        self.values = [rng.normal(0, _SPREAD, shape) for shape in shapes]
        self._upstream = [rng.normal(size=y.shape) for y in self._forward(self.values)]

    def _read(self, expression):
        return list(eval(expression or "()", {"self": self._instance}))

    def _forward(self, values):
        inputs = _copied(values[: self._count])
        if self._layer.arguments is None:
            *outputs, self._cache = self._namespace[f"{self._layer.name}_forward"](*inputs)
            return outputs
        parameters = self._read(self._layer.parameters)
        for parameter, value in zip(parameters, values[self._count :], strict=True):
            parameter[...] = value
        return [self._instance.forward(*inputs)]

    def objective(self, values):
        """The scalar whose gradient the backward pass should give."""
        outputs = self._forward(values)
        return sum(np.sum(y * g) for y, g in zip(outputs, self._upstream, strict=True))

    def backward(self):
        """The gradients that it returns or stores, and the changes that it makes to parameters."""
        self._forward(self.values)
        upstream = _copied(self._upstream)
        if self._layer.arguments is None:
            result = self._namespace[f"{self._layer.name}_backward"](*upstream, self._cache)
            return _copied(result if self._count > 1 else [result]), []
        if not self._stepping:
            returned = self._instance.backward(*upstream)
            return _copied([returned, *self._read(self._layer.gradients)]), []
        returned = self._instance.backward(*upstream, RATE)
        pairs = zip(self.values[self._count :], self._read(self._layer.parameters), strict=True)
        return _copied([returned]), [new.reshape(old.shape) - old for old, new in pairs]


def driven_layers(file, source):
    namespace = execute(source)
    return [DrivenLayer(namespace, layer, file.stepping) for layer in file.layers]


def central_differences(function, values, *arguments):
    """The gradient of `function(values, *arguments)` with respect to each array in `values`."""
    values = _copied(values)
    gradients = [np.zeros_like(value) for value in values]
    for value, gradient in zip(values, gradients, strict=True):
        for index in np.ndindex(value.shape):
            middle = value[index]
            for side in (1, -1):
                value[index] = middle + side * _PROBE
                gradient[index] += side * function(values, *arguments) / (2 * _PROBE)
            value[index] = middle
    return gradients
