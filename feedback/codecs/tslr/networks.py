"""The two decoders that use a channel's low rank: TSLR, and its variant with the factoring at the UE."""

import math

import numpy as np

from feedback.arrays import Tensor
from feedback.codecs.fista_net.fine_stages import stages_on
from feedback.codecs.fista_net.networks import UnrolledNetworks
from feedback.codecs.fista_net.stages import Form, Trace, Weights, of_net, stage_loss
from feedback.codecs.tslr.column_space import LowRankStart, times_j
from feedback.networks.scale import Ops
from feedback.numerics.fine_grid import FineGrid

SIDES = ("left_", "right_")


def _real_form(ops: Ops, x: Tensor) -> Tensor:
    """Complex [batch, n, m, re/im] as the real [batch, 2n, 2m] that does the same to n (re, im) pairs."""
    _, n, m, _ = x.shape
    return ops.reshape(ops.concatenate([x, times_j(ops, x)], axis=2), (-1, 2 * n, 2 * m))


def _mixing(ops: Ops, weights: Weights) -> Tensor:
    """Q in its real form, [1, 2 · column, 2 · width]."""
    return _real_form(ops, ops.reshape(weights["mixing"], (1, weights["mixing"].shape[0], -1, 2)))


def first_encoder(ops: Ops, weights: Weights) -> Tensor:
    """The first codeword's matrix on the flat image H, and not on H1 = H Q: [reals, value]."""
    mixing, count = _mixing(ops, weights), weights["first_matrix"].shape[1]
    by_row = ops.matmul(mixing, ops.reshape(weights["first_matrix"], (-1, mixing.shape[2], count)))
    return ops.reshape(by_row, (-1, count))


class TslrNetworks(UnrolledNetworks):
    """Stage one recovers H1 = H Q from the first codeword. Stage two recovers H from both, starting at Ĥ1 B.

    Without `low_rank` there is no stage one, and stage two starts at zero.
    """

    def __init__(
        self, form: Form, weights: Weights, paper_loss: bool, grid: FineGrid, low_rank: bool
    ) -> None:
        super().__init__(form, weights, paper_loss)
        self._shape, self._low_rank = grid.coarse_shape, low_rank
        first_grid = grid.along(0, weights["mixing"].shape[1] // 2)
        self._first_shape = first_grid.coarse_shape
        self.matrix = self.ops.concatenate(
            [first_encoder(self.ops, weights), weights["second_matrix"]], axis=1
        )
        self._second = stages_on(grid, form, of_net(weights, "second_"), self.matrix)
        if low_rank:
            self._first = stages_on(first_grid, form, of_net(weights, "first_"), weights["first_matrix"])
            self._start = LowRankStart(form, self.matrix, self._shape[0], weights["ridge"])

    def recover(self, values: Tensor, noise_var: Tensor, images: Tensor | None) -> tuple[Tensor, Tensor]:
        start, first_terms = self._stage_one(values, noise_var, images) if self._low_rank else (None, 0.0)
        trace = self._second(values, noise_var, start)
        return trace.estimates[-1], first_terms + self.paper_terms(trace, images)

    def _stage_one(self, values: Tensor, noise_var: Tensor, images: Tensor | None) -> tuple[Tensor, Tensor]:
        """Stage two's start, and the loss terms that keep Ĥ1 an estimate of H1."""
        ops, count = self.ops, self.weights["first_matrix"].shape[1]
        trace = self._first(values[:, :count], noise_var[:, :count])
        first = ops.reshape(trace.estimates[-1], (-1, *self._first_shape, 2))
        start = self._start(first, values, noise_var)
        if images is None:
            return start, 0.0
        truth = ops.matmul(ops.reshape(images, (1, -1, 2 * self._shape[1])), _mixing(ops, self.weights))
        if self.paper_loss:
            return start, self.paper_terms(trace, truth)
        return start, stage_loss(ops, trace.estimates[-1:], truth)


class FactorNetworks(UnrolledNetworks):
    """Two FISTA-Nets clean the factors A and B, and the estimate is A Bᵀ."""

    def __init__(self, form: Form, weights: Weights, paper_loss: bool, grid: FineGrid, rank: int) -> None:
        super().__init__(form, weights, paper_loss)
        self._shape, self._rank = grid.coarse_shape, rank
        left, right = (weights[f"{side}matrix"] for side in SIDES)
        self._left_values = left.shape[1]
        self.matrix = _block_diagonal(self.ops, left, right)
        self._left = stages_on(grid.along(0, rank), form, of_net(weights, "left_"), left)
        self._right = stages_on(grid.along(1, rank), form, of_net(weights, "right_"), right)

    def recover(self, values: Tensor, noise_var: Tensor, images: Tensor | None) -> tuple[Tensor, Tensor]:
        count = self._left_values
        left = self._left(values[:, :count], noise_var[:, :count])
        right = self._right(values[:, count:], noise_var[:, count:])
        products = list(map(self._product, left.estimates, right.estimates))
        return products[-1], self.paper_terms(Trace(products, left.symmetry + right.symmetry), images)

    def _product(self, left: Tensor, right: Tensor) -> Tensor:
        ops, (rows, columns) = self.ops, self._shape
        transposed = _real_form(ops, ops.swapaxes(ops.reshape(right, (-1, columns, self._rank, 2)), 1, 2))
        product = ops.matmul(ops.reshape(left, (-1, rows, 2 * self._rank)), transposed)
        return ops.reshape(product, (-1, 2 * math.prod(self._shape)))


def _block_diagonal(ops: Ops, above: Tensor, below: Tensor) -> Tensor:
    upper = [above, np.zeros((above.shape[0], below.shape[1]), np.float32)]
    lower = [np.zeros((below.shape[0], above.shape[1]), np.float32), below]
    return ops.concatenate([ops.concatenate(upper, axis=1), ops.concatenate(lower, axis=1)], axis=0)
