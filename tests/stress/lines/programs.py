"""The right programs of tests/written: where a fault may go in each, and how to drive it.

The programs carry no markers, so that backproof sees only what a user would give it. A place is
the name of a function, which stands for the body of every function of that name, or a pair of
texts with which its first and last lines begin.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from math import inf
from pathlib import Path

from tests.stress.lines import losses

FOLDER = Path(__file__).resolve().parents[2] / "written"
Place = str | tuple[str, str]


@dataclass(frozen=True, eq=False)
class Program:
    file: str
    backward: tuple[Place, ...]  # the backward pass, its slope functions and the update step

    @property
    def path(self):
        return FOLDER / self.file

    @property
    def is_script(self):
        return self.file.startswith("script_")

    @cached_property
    def source(self):
        return self.path.read_text()

    @property
    def is_runnable(self):
        return "import torch" not in self.source or find_spec("torch") is not None

    def line_of(self, start):
        lines = enumerate(self.source.splitlines(), 1)
        (number,) = (number for number, line in lines if line.strip().startswith(start))
        return number

    def lines(self, places):
        functions = [n for n in ast.walk(ast.parse(self.source)) if isinstance(n, ast.FunctionDef)]
        found = set()
        for place in places:
            if isinstance(place, str):
                spans = [(f.body[0].lineno, f.end_lineno) for f in functions if f.name == place]
            else:
                spans = [tuple(map(self.line_of, place))]
            if not spans:
                raise ValueError(f"{self.file} has no function {place}.")
            found.update(n for first, last in spans for n in range(first, last + 1))
        return found


@dataclass(frozen=True)
class Layer:
    """A class, or with no `arguments` the pair of functions NAME_forward and NAME_backward."""

    name: str
    inputs: tuple[tuple[int, ...], ...]  # their shapes
    arguments: tuple[int, ...] | None = None
    parameters: str = ""  # an expression in `self`, as is `gradients`
    gradients: str = ""


@dataclass(frozen=True, eq=False)
class LayerFile(Program):
    layers: tuple[Layer, ...]
    stepping: bool = False


@dataclass(frozen=True, eq=False)
class Network(Program):
    loop: str  # how the loop begins whose body is one step
    parameters: str  # an expression, valid in that body
    loss: Callable
    other_losses: tuple[Callable, ...] = ()  # as right as `loss`, if the program computes none
    optimiser: tuple[Place, ...] = ()  # clipping, and updates that keep a state
    clip: float = inf  # the bound on each entry of the gradient
    driver: str = ""  # trains a file that does not train itself


# Sizes differ so that a wrong axis shows. Some are equal so that a dropped transpose still runs.
_ROWS = ((5, 4),)
_IN_DICTS = "self.params.values()", "[self.grads[name] for name in self.params]"

PROGRAMS = (
    LayerFile(
        "layers.py",
        ("backward",),
        (
            Layer("Dense", _ROWS, (4, 3), "self.W, self.b", "self.dW, self.db"),
            *(Layer(name, _ROWS, ()) for name in ("ReLU", "Tanh", "Sigmoid", "Softmax")),
            Layer("BatchNorm", _ROWS, (4,), "self.gamma, self.beta", "self.dgamma, self.dbeta"),
            Layer("LayerNorm", _ROWS, (4,), *_IN_DICTS),
            Layer(
                "Conv2D",
                ((2, 2, 4, 5),),
                (2, 3),
                "self.weight, self.bias",
                "self.grad_weight, self.grad_bias",
            ),
            Layer("MaxPool2D", ((2, 3, 4, 6),), ()),
            Layer("RNN", ((2, 5, 3),), (3, 4), *_IN_DICTS),
        ),
    ),
    LayerFile(
        "function_pairs.py",
        ("affine_backward", "leaky_relu_backward", "lstm_step_backward", "attention_backward"),
        (
            Layer("affine", ((5, 4), (4, 3), (3,))),
            Layer("leaky_relu", _ROWS),
            Layer("lstm_step", ((2, 5), (2, 3), (2, 3), (5, 12), (3, 12), (12,))),
            Layer("attention", _ROWS * 3),
        ),
    ),
    LayerFile(
        "stepping_layers.py",
        ("backward", "softplus_prime"),
        (
            Layer("FullyConnected", _ROWS, (5, 3), "self.weights, self.bias"),
            Layer("Softplus", _ROWS, ()),
            Layer("TanhLayer", _ROWS, (5, 3), "self.W, self.b"),
        ),
        stepping=True,
    ),
    Network(
        "script_sigmoid.py",
        ("sigmoid_derivative", ("output_error =", "w_hidden +=")),
        "for _ in",
        "w_hidden, w_output",
        losses.sigmoid,
        other_losses=(losses.sigmoid_cross_entropy,),
    ),
    Network(
        "script_softmax.py",
        (("d = probs", "b2 +="),),
        "for i in",
        "W1, b1, W2, b2",
        losses.softmax,
    ),
    Network(
        "script_momentum.py",
        ("sigmoid_prime", ("delta = (activations", "return [g /"), "update"),
        "for start in",
        "self.weights + self.biases",
        losses.momentum,
        optimiser=("update",),
    ),
    Network(
        "script_adam.py",
        ("relu_grad", "backward", ("m[key] =", "params[key] -=")),
        "for start in",
        "params.values()",
        losses.adam,
        optimiser=(("m[key] =", "params[key] -="),),
    ),
    Network(
        "script_char_rnn.py",
        (("carry = np.zeros", "np.clip"), ("square +=", "param -=")),
        "for step in",
        "U, W, V, b, c",
        losses.char_rnn,
        optimiser=(("for grad in", "np.clip"), ("square +=", "param -=")),
        clip=5,
    ),
    Network(
        "script_lists.py",
        (("out_delta =", "b1[j] -="),),
        "for x, target in",
        "w1, b1, w2, b2",
        losses.lists,
    ),
    Network(
        "script_matrix.py",
        ("sigmoid_gradient", ("d3 =", "Theta2 = Theta2")),
        "for _ in",
        "Theta1, Theta2",
        losses.matrix,
    ),
    Network(
        "script_torch.py",
        (("grad_logit =", "b2 -="),),
        "for step in",
        "w1, b1, w2, b2",
        losses.torch,
    ),
    Network(
        "script_objects.py",
        ("backward", "step"),
        "for epoch in",
        "[p for layer in optimiser.layers for p in (layer.w, layer.b)]",
        losses.objects,
    ),
    Network(
        "network_class.py",
        ("sigmoid_slope", ("d_output =", "self.bias_h -=")),
        "for _ in",
        "self.weights_ih, self.bias_h, self.weights_ho, self.bias_o",
        losses.network_class,
        driver="NeuralNetwork(3, 5, 2).train(*np.split(np.random.rand(7, 5), [3], axis=1), 20)",
    ),
    Network(
        "network_functions.py",
        ("tanh_derivative", "backward_pass", "gradient_step"),
        "for _ in",
        "weights + biases",
        losses.network_functions,
        driver="train(np.random.randn(4, 6), np.tile(np.eye(3), 2), [4, 5, 5, 3], 0.1, 20)",
    ),
)
