"""A linear encoder's first weights, from the data's covariance."""

import numpy as np

from feedback.arrays import Array, ceil_div
from feedback.domain import nearest_orthonormal

SAMPLES = 2048
LARGEST_DECOMPOSED = 1024
"""The side of the largest matrix whose eigenvectors are found, which takes half a second."""
ROUNDING = 1e-6
"""In single precision, eigenvalues below this share of the largest are rounding errors."""


def principal_components(images: Array) -> tuple[Array, Array]:
    """The covariance's eigenvalues over the largest, falling, and its eigenvectors: [entry, component].

    images: [sample, ..., re/im]. Components with no energy are left out.
    """
    from scipy.linalg import eigh

    x = np.ascontiguousarray(images).reshape(len(images), -1).view(np.complex64)
    by_sample = x.shape[1] > LARGEST_DECOMPOSED
    if by_sample:  # x xᴴ has the same eigenvalues as xᴴ x
        x = x[:LARGEST_DECOMPOSED]
    powers, vectors = eigh(x @ x.conj().T if by_sample else x.conj().T @ x, driver="evd")
    kept = np.flatnonzero(powers > ROUNDING * abs(powers[-1]))[::-1]
    powers, vectors = powers[kept], vectors[:, kept]
    if by_sample:
        vectors = x.conj().T @ (vectors / np.sqrt(powers))
    return powers / powers[:1], vectors


def strongest_axes(x: Array, count: int) -> Array:
    """The first `count` principal axes of real x, [sample, entry], by subspace iteration: [entry, count]."""
    axes = np.random.default_rng(0).standard_normal((x.shape[1], 2 * count), np.float32)
    for _ in range(4):
        axes = np.linalg.qr(x.T @ (x @ axes)).Q
    components = x @ axes
    strongest: Array = axes @ np.linalg.eigh(components.T @ components)[1][:, ::-1][:, :count]
    return strongest


def real_form(w: Array, values: int) -> Array:
    """Complex [entry, pair] as the real [reals, values] that does the same to (re, im) pairs."""
    by_part = np.stack([np.stack([w.real, w.imag], -1), np.stack([-w.imag, w.real], -1)], 1)
    return by_part.reshape(2 * len(w), -1)[:, :values].astype(np.float32)


def first_matrix(images: Array, values: int, seed: int = 0) -> Array:
    """[reals, values], orthonormal: complex random measurements, drawn towards where `images` have energy.

    Measurements have the covariance's square root as their own. That is between random ones, which suit
    sparse channels, and principal components, which suit Gaussian ones.
    """
    powers, components = principal_components(images)
    rng, pairs = np.random.default_rng(seed), ceil_div(values, 2)
    mixtures, anywhere = (rng.standard_normal((n, 2 * pairs)).view(complex) for n in components.shape[::-1])
    drawn = components @ (powers[:, None] ** 0.25 * mixtures) + 1e-3 * anywhere
    return real_form(nearest_orthonormal(drawn), values)
