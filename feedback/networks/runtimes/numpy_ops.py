"""The part of `keras.ops` that networks outside Keras use, for NumPy arrays, with Autograd's gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
from autograd.numpy import (
    concatenate,
    exp,
    eye,
    log,
    matmul,
    ones_like,
    reshape,
    sqrt,
    square,
    sum,
    swapaxes,
    tanh,
    tile,
)
from autograd.tracer import getval as stop_gradient
from scipy.linalg import get_lapack_funcs

from feedback.arrays import Array, Tensor
from feedback.networks.runtimes.gradients import with_adjoint

__all__ = [
    "amax",
    "concatenate",
    "exp",
    "eye",
    "log",
    "matmul",
    "mean",
    "ones_like",
    "reshape",
    "sqrt",
    "square",
    "stop_gradient",
    "sum",
    "swapaxes",
    "tanh",
    "tile",
]


def mean(x: Tensor, axis: int | tuple[int, ...] | None = None, keepdims: bool = False) -> Tensor:
    """Autograd's own turns a float32 gradient into float64, and with it every product that follows."""
    total = sum(x, axis=axis, keepdims=keepdims)
    return total * (total.size / x.size)


def amax(x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
    """With a float32 gradient, as in `mean`."""
    is_largest = stop_gradient(x) == stop_gradient(x).max(axis, keepdims=True)
    shares = is_largest / is_largest.sum(axis, keepdims=True, dtype=np.float32)
    return sum(x * shares, axis=axis, keepdims=keepdims)


def symmetric_solver(systems: Array) -> Callable[[Tensor], Tensor]:
    """Factors [batch, n, n] once, in place, to solve for right sides of [batch, n], with their gradients.

    NumPy's `solve` would factor at every call, and in double precision.
    """
    factor: Any = get_lapack_funcs("getrf", (systems,))
    substitute: Any = get_lapack_funcs("getrs", (systems,))
    factors = [factor(system.T, overwrite_a=True)[:2] for system in systems]

    def solved(right: Array) -> Array:
        return np.stack([substitute(*lu, row)[0] for lu, row in zip(factors, right, strict=True)])

    return lambda right: with_adjoint(
        right, result=solved(stop_gradient(right)), adjoint=lambda d: [solved(d)]
    )
