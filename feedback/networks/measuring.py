"""A linear encoder's first weights, from the data's covariance."""

import numpy as np

from feedback.arrays import Array

SAMPLES = 2048
POWER = 0.5


def first_matrix(images: Array, values: int, seed: int = 0) -> Array:
    """[reals, values], orthonormal: complex random measurements, drawn towards where `images` have energy.

    Measurements have the covariance's square root as their own. That is between random ones, which suit
    sparse channels, and principal components, which suit Gaussian ones.
    """
    x = np.ascontiguousarray(images).reshape(len(images), -1).view(np.complex64)
    rng, entries, pairs = np.random.default_rng(seed), x.shape[1], -(-values // 2)
    _, singular, directions = np.linalg.svd(x, full_matrices=False)
    mixtures, anywhere = (rng.standard_normal((n, 2 * pairs)).view(complex) for n in (len(singular), entries))
    drawn = directions.conj().T @ ((singular / singular[0])[:, None] ** POWER * mixtures) + 1e-3 * anywhere
    left, _, right = np.linalg.svd(drawn, full_matrices=False)
    w = left @ right
    real_form = np.stack([np.stack([w.real, w.imag], -1), np.stack([-w.imag, w.real], -1)], 1)
    return real_form.reshape(2 * entries, -1)[:, :values].astype(np.float32)
