"""Codes a precoder's layers one after another. Vectors are [batch, layer, subband, tx]."""

from collections.abc import Sequence

import numpy as np

from feedback.arrays import Array
from feedback.codecs.pursuit import search
from feedback.codecs.pursuit.budget import Budget
from feedback.codecs.pursuit.layout import Layout
from feedback.numerics.eigen import orthonormal


class LayerCoder:
    """A layer's bits describe waves that are added to a base, which the BS already has."""

    def __init__(self, budgets: Sequence[Budget]) -> None:
        self._link, self._layouts = budgets[0].link, [Layout.of(budget) for budget in budgets]
        self._sizes = [budget.bits for budget in budgets]

    def encode(self, wanted: Array, base: Array) -> tuple[Array, Array]:
        """The bits, [batch, bit], and steps, [batch, layer], that bring base + step · waves nearest `wanted`.

        Each layer of `wanted` has a norm of 1, and phases that suit the base or each other.
        """
        bits = [np.zeros((len(wanted), size), np.uint8) for size in self._sizes]
        steps, estimate = np.full((len(bits), len(wanted)), search.FINEST_STEP, np.float32), base.copy()
        for layer, layout in enumerate(self._layouts):
            if layer:
                waves = self._waves(layer - 1, bits[layer - 1])
                estimate[:, layer - 1] += steps[layer - 1, :, None, None] * waves
            earlier = np.ascontiguousarray(orthonormal(estimate[:, :layer].swapaxes(1, 2)).swapaxes(1, 2))
            vectors = np.ascontiguousarray(wanted[:, layer])
            search.write(layout, vectors, earlier, vectors - base[:, layer], bits[layer], steps[layer])
        return np.hstack(bits), steps.T

    def decode(self, bits: Array) -> Array:
        """Each layer's waves at a step of 1."""
        by_layer = np.hsplit(bits, np.cumsum(self._sizes)[:-1])
        return np.stack([self._waves(layer, part) for layer, part in enumerate(by_layer)], axis=1)

    def _waves(self, layer: int, bits: Array) -> Array:
        vectors = np.zeros((len(bits), self._link.subbands, self._link.grid.tx), np.complex64)
        search.read(self._layouts[layer], np.array(bits, np.uint8, order="C"), vectors)
        return vectors
