"""FISTA: ℓ1 recovery in the angular-delay domain (Beck and Teboulle, 2009)."""

import math
from functools import cached_property

import numpy as np
from pydantic import Field

from feedback.arrays import Array
from feedback.codec import Complexity
from feedback.codecs.sensing.codec import CompressedSensing, Misfit, SensingSettings
from feedback.link import Link
from feedback.numerics.fine_grid import FineGrid, fine_entries
from feedback.settings import InputError

MOST_COEFFICIENTS = 2**24
STEP_GROWTH, STEP_SHARE = 1.5, 0.5


class FistaSettings(SensingSettings):
    """Random measurements, and FISTA with a complex soft threshold tuned on validation data."""

    codec: str = "fista"
    oversampling: int = Field(1, ge=1, le=16)
    """How many times finer than the DFT's the BS's grid is on each axis of the angular-delay image."""


class Fista(CompressedSensing):
    """Minimises misfit(Uᴴ c) + threshold · ‖c‖₁ over the coefficients c of a `FineGrid` U."""

    Settings = FistaSettings
    settings: FistaSettings

    def __init__(self, settings: FistaSettings, link: Link) -> None:
        super().__init__(settings, link)
        self.unknowns = fine_entries(self.domain, settings.oversampling)
        if self.unknowns > max(MOST_COEFFICIENTS, self.entries):
            raise InputError(
                f"oversampling = {settings.oversampling} makes a grid of {self.unknowns:,} points, and the "
                f"most is {MOST_COEFFICIENTS:,}; lower oversampling or taps"
            )

    @cached_property
    def fine_grid(self) -> FineGrid:
        return FineGrid.of(self.domain, self.settings.oversampling)

    def solve(self, misfit: Misfit, thresholds: Array) -> Array:
        from feedback.codecs.sensing.proximal import advance

        grid, batch = self.fine_grid, len(misfit.target)
        x, y = np.zeros((2, batch, *grid.shape), np.complex64)
        step, moved = np.ones((2, batch), np.float32)
        # Uᴴ and the gradient are affine, so their values at y follow from those at the last two x.
        image = y_image = np.zeros((batch, *grid.coarse_shape), np.complex64)
        descent = y_descent = misfit.descent(image)
        t = 1.0
        # A coefficient's atom has the norm 1/√redundancy.
        for threshold in thresholds.reshape(-1, batch) / math.sqrt(grid.redundancy):
            t, t_before = (1 + (1 + 4 * t * t) ** 0.5) / 2, t
            momentum, pull = np.float32((t_before - 1) / t), grid.to_fine(step[:, None, None] * y_descent)
            advance(_reals(x), _reals(y), _reals(pull), step * threshold, momentum, moved)  # Guo et al., (9)
            image_before, descent_before = image, descent
            image = grid.to_coarse(x).copy()
            descent = misfit.descent(image)
            if grid.redundancy > 1:
                bend = np.vecdot(_reals(image - y_image), _reals(y_descent - descent))
                step = _next_step(step, moved, bend, grid.redundancy)
                y_image = image + momentum * (image - image_before)
            y_descent = descent + momentum * (descent - descent_before)
        return image

    def complexity(self) -> Complexity:
        """W counts as a dense matrix, as in the paper's Table I; the FFT that applies it costs less."""
        product = 2 * self.entries * self.values
        return Complexity(0, product, 2 * (product + self.fine_grid.macc()) * self.settings.iterations)


def _reals(images: Array) -> Array:
    return images.reshape(len(images), -1).view(np.float32)


def _next_step(step: Array, moved: Array, bend: Array, longest: float) -> Array:
    """A share of 1/curvature, where bend/moved is the misfit's curvature along the last move. All [batch].

    A step of 1 is safe in every direction. On a fine grid the few coefficients in use allow a far longer one,
    which converges in a sixth of the iterations.
    """
    allowed = STEP_SHARE * moved / np.maximum(bend, 1e-20)
    next_step: Array = np.clip(np.minimum(STEP_GROWTH * step, allowed), 1, longest)
    return next_step
