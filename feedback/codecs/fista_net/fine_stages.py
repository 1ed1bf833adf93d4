"""A FISTA-Net whose stages work on an oversampled grid, for both forms."""

import math

import numpy as np

from feedback.arrays import Array, Tensor
from feedback.codecs.fista_net.stages import Form, Stages, Trace, Weights
from feedback.networks.measuring import real_form
from feedback.networks.scale import Ops
from feedback.numerics.fine_grid import FineGrid


def stages_on(grid: FineGrid, form: Form, weights: Weights, matrix: Tensor) -> Stages:
    """`Form.stages` on a grid. The matrix, the start and the estimates are those of the coarse image."""
    if grid.redundancy == 1:
        return form.stages(weights, matrix, grid.shape)
    return FineStages(grid, form, weights, matrix)


class FineStages:
    """`Stages` that recover fine coefficients c from values = W Uᴴ c + noise, and return Uᴴ c.

    U is the grid's interpolation. Its columns are orthonormal, so W Uᴴ takes the same steps as W.
    """

    def __init__(self, grid: FineGrid, form: Form, weights: Weights, matrix: Tensor) -> None:
        self._ops = form.ops
        rows, columns = grid.dense(0), grid.dense(1)
        self._to_fine = _BothSides(form.ops, rows, columns)
        self._to_coarse = _BothSides(form.ops, rows.conj().T, columns.conj().T)
        self._stages = form.stages(weights, self._to_fine(matrix), grid.shape)
        self._gain = math.sqrt(grid.redundancy)  # keeps the fine image at a mean square of 1

    def __call__(self, values: Tensor, noise_var: Tensor, start: Tensor | None = None) -> Trace:
        fine_start = None if start is None else self._of_rows(self._to_fine, start) * self._gain
        trace = self._stages(values * self._gain, noise_var, fine_start)
        estimates = [self._of_rows(self._to_coarse, fine) * (1 / self._gain) for fine in trace.estimates]
        return Trace(estimates, trace.symmetry)

    def _of_rows(self, transform: "_BothSides", images: Tensor) -> Tensor:
        """images: [batch, reals]."""
        return self._ops.swapaxes(transform(self._ops.swapaxes(images, 0, 1)), 0, 1)


class _BothSides:
    """X to L X Rᵀ in real arithmetic, as Re(L) X Rᵀ + Im(L) X (j R)ᵀ, for flat images [reals, image]."""

    def __init__(self, ops: Ops, left: Array, right: Array) -> None:
        self._ops, self._row_reals = ops, 2 * right.shape[1]
        self._both_rights = np.concatenate([real_form(x.T, 2 * len(right)).T for x in (right, 1j * right)])
        self._both_lefts = np.ascontiguousarray(left, np.complex64).view(np.float32)

    def __call__(self, images: Tensor) -> Tensor:
        ops, (new_rows, terms) = self._ops, self._both_lefts.shape
        by_row = ops.reshape(images, (terms // 2, self._row_reals, -1))
        by_term = ops.reshape(ops.matmul(self._both_rights, by_row), (terms, -1))
        return ops.reshape(
            ops.matmul(self._both_lefts, by_term), (new_rows * len(self._both_rights) // 2, -1)
        )
