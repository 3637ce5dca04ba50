"""The same loss and gradient in NumPy, PyTorch and JAX, with the data already converted."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

Contestant = Callable[[], Any]


class Problem(NamedTuple):
    """Cross-entropy on sigmoids throughout, or on ReLUs and a softmax."""

    thetas: list[Any]
    X: Any
    Y: Any
    lam: float
    softmax: bool


def peers(problem: Problem, *, torch_compile: bool) -> dict[str, Contestant]:
    """Those that are installed and run, by name."""
    found = {"NumPy": lambda: with_numpy(*problem)}
    if find_spec("jax"):
        found["JAX"] = with_jax(*problem)
    if find_spec("torch"):
        found["PyTorch"] = with_torch(*problem, compiled=False)
        if torch_compile:
            try:
                compiled = with_torch(*problem, compiled=True)
                compiled()
                found["torch.compile"] = compiled
            except Exception as error:  # it needs a C++ compiler
                print(f"torch.compile does not run: {type(error).__name__}", file=sys.stderr)
    return found


def with_numpy(thetas: list[Any], X: Any, Y: Any, lam: float, softmax: bool) -> Any:
    m, values = len(X), [X]
    for theta in thetas[:-1]:
        z = values[-1] @ theta[:, 1:].T + theta[:, 0]
        values.append(np.maximum(z, 0) if softmax else 1 / (1 + np.exp(-z)))
    z = values[-1] @ thetas[-1][:, 1:].T + thetas[-1][:, 0]
    if softmax:
        z -= z.max(axis=1, keepdims=True)
    e = np.exp(z)
    total = e.sum(axis=1, keepdims=True) if softmax else 1 + e
    J = (np.log(total).sum() - np.vdot(Y, z)) / m
    delta, grads = (e / total - Y) / m, []
    for theta, a in zip(thetas[::-1], values[::-1], strict=True):
        W = theta[:, 1:]
        J += lam / (2 * m) * (W * W).sum()
        grads.append(np.column_stack([delta.sum(axis=0), delta.T @ a + lam / m * W]))
        if a is not X:
            delta = (delta @ W) * (a > 0 if softmax else a * (1 - a))
    return J, grads[::-1]


def with_torch(
    thetas: list[Any], X: Any, Y: Any, lam: float, softmax: bool, *, compiled: bool
) -> Contestant:
    import torch
    from torch.nn import functional

    weights = [torch.tensor(theta[:, 1:].copy(), requires_grad=True) for theta in thetas]
    biases = [torch.tensor(theta[:, 0].copy(), requires_grad=True) for theta in thetas]
    x, y = torch.tensor(X), torch.tensor(Y.argmax(axis=1) if softmax else Y)
    rho = torch.relu if softmax else torch.sigmoid
    fused = functional.cross_entropy if softmax else functional.binary_cross_entropy_with_logits

    def loss() -> Any:
        a = x
        for W, b in zip(weights[:-1], biases[:-1], strict=True):
            a = rho(functional.linear(a, W, b))
        data = fused(functional.linear(a, weights[-1], biases[-1]), y, reduction="sum")
        return (data + lam / 2 * sum(W.square().sum() for W in weights)) / len(x)

    if compiled:
        torch.compiler.reset()  # past a few shapes it would silently fall back to eager mode
    forward = torch.compile(loss, dynamic=False) if compiled else loss

    def call() -> Any:
        J = forward()
        grads = torch.autograd.grad(J, biases + weights)
        # Lazy, so that only the check of the results pays for joining biases and weights.
        pairs = zip(grads[: len(biases)], grads[len(biases) :], strict=True)
        return J.detach(), map(torch.column_stack, pairs)

    return call


def with_jax(thetas: list[Any], X: Any, Y: Any, lam: float, softmax: bool) -> Contestant:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    rho = jax.nn.relu if softmax else jax.nn.sigmoid

    def loss(layers: Any, a: Any, y: Any) -> Any:
        for b, W in layers[:-1]:
            a = rho(a @ W.T + b)
        z = a @ layers[-1][1].T + layers[-1][0]
        costs = -y * jax.nn.log_softmax(z) if softmax else jax.nn.softplus(z) - y * z
        return (costs.sum() + lam / 2 * sum(jnp.sum(W * W) for _, W in layers)) / len(y)

    arguments = jax.device_put(([(theta[:, 0], theta[:, 1:]) for theta in thetas], X, Y))
    compiled = jax.jit(jax.value_and_grad(loss))

    def call() -> Any:
        J, grads = compiled(*arguments)
        J.block_until_ready()  # the outputs of one call become ready together
        return J, map(np.column_stack, grads)

    return call
