"""What the two forms of FISTA-Net's stages have in common: their weights, and how a decoder calls them."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from feedback.arrays import Array, Tensor
from feedback.codecs.fista_net.sizes import CONVOLUTIONS, stage_shapes
from feedback.networks.losses import squared_error
from feedback.networks.scale import Ops, unit_power
from feedback.numerics.fine_grid import FineGrid

STAGE_WEIGHT = SYMMETRY_WEIGHT = 0.01  # μ and ζ of the paper's eq. (13)

Weights = Mapping[str, Tensor]
"""A codec's weights by name. A FISTA-Net's share a prefix, and each holds all of its stages, stacked."""


class Net(NamedTuple):
    """The size of one FISTA-Net."""

    grid: FineGrid
    """On which its stages work."""
    values: int
    """That it reads."""

    @property
    def reals(self) -> int:
        """Of the image that its stages see."""
        return 2 * self.grid.entries


class Trace(NamedTuple):
    """What the stages computed. Only the `paper` recipe needs more than the last estimate."""

    estimates: list[Tensor]
    """[batch, reals] each, ending with the last stage's."""
    symmetry: Tensor
    """The third term of eq. (13)."""


class Stages(Protocol):
    """One FISTA-Net. It recovers a flat [rows, columns, re/im] image h from values = h @ matrix + noise."""

    def __call__(self, values: Tensor, noise_var: Tensor, start: Tensor | None = None) -> Trace:
        """values, noise_var: [batch, value]. start: [batch, reals], or None for zeros."""


class Form(Protocol):
    """A way to compute: Keras, or NumPy and the CPU kernel."""

    ops: Ops

    def stages(self, weights: Weights, matrix: Tensor, shape: tuple[int, int]) -> Stages:
        """weights: those of `stage_shapes`, and `layout`, the entries of h in the order of the image that
        the convolutions see. matrix: [reals, value]. shape: that image's rows and columns."""

    def solver(self, systems: Tensor) -> Callable[[Tensor], Tensor]:
        """Solves symmetric systems, [batch, n, n], which need no gradient, for right sides of [batch, n]."""


def of_net(weights: Weights, prefix: str) -> Weights:
    """One FISTA-Net's weights, without their prefix."""
    return {name: weights[prefix + name] for name in (*stage_shapes(), "layout")}


def folded(ops: Ops, weights: Weights) -> dict[str, Tensor]:
    """The weights of `folded_shapes`. No activation lies between R and S, nor between S̃ and D."""
    r, s1, s2, s1_inverse, s2_inverse, d = (weights[name] for name in CONVOLUTIONS)
    return {name: weights[name] for name in stage_shapes() if name not in CONVOLUTIONS} | {
        "analysis": ops.matmul(r, s1),
        "transform": s2,
        "inverse": s1_inverse,
        "synthesis": ops.matmul(s2_inverse, d),
    }


def stage_loss(ops: Ops, estimates: list[Tensor], truth: Tensor) -> Tensor:
    """The second term of eq. (13), [batch]. Stages are judged at unit power, like the output."""
    truth = unit_power(ops, ops.reshape(truth, (-1, estimates[0].shape[1])))
    return STAGE_WEIGHT * sum(squared_error(ops, unit_power(ops, h), truth) for h in estimates)


def first_stages(stages: int, rng: np.random.Generator) -> dict[str, Array]:
    """With a unit step and D near zero, the untrained network is a projection onto the measurements."""
    means = {"step": 1, "damping": 1, "ceiling": 1, "squeeze_bias": 0.5}
    deviations = dict.fromkeys((*CONVOLUTIONS, "squeeze", "excite"), 0.25) | {"d": 0.01}
    return {
        name: rng.normal(means.get(name, 0), deviations.get(name, 0), (stages, *shape)).astype(np.float32)
        for name, shape in stage_shapes().items()
    }


def layout_for(images: Array, grid: FineGrid, beam_axes: tuple[int, ...]) -> Array:
    """Beams wrap around and convolutions do not, so this puts the image's edge at the weakest beams."""
    some = np.ascontiguousarray(images[: max(1, len(images) // grid.redundancy)])
    images = grid.to_fine(some.view(np.complex64)[..., 0])[..., None].view(np.float32)
    power = np.square(images).sum((0, 3))
    layout = np.arange(math.prod(images.shape[1:]), dtype=np.float32).reshape(images.shape[1:])
    for axis in beam_axes:
        profile = power.sum(1 - axis)
        layout = np.roll(layout, -np.argmin(profile + np.roll(profile, 1)), axis)
    return layout.ravel()
