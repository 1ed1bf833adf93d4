"""How an analog report's energy is best shared among components of known variance, and spread again."""

import numpy as np

from feedback.arrays import Array


def allocate_power(variance: Array, total: float, noise_var: float) -> Array:
    """The powers, summing to `total` over the last axis, that minimise Σ variance / (1 + power / noise_var).

    They are (level · √variance − noise_var)⁺, as in Lee and Petersen (1976), and SoftCast without noise.
    """
    root = np.sqrt(variance, dtype=np.float64)
    # The level if only the k strongest components got power, for each k. The true level is the lowest.
    counts, strongest_sums = np.arange(1, root.shape[-1] + 1), np.sort(root)[..., ::-1].cumsum(-1)
    level = np.min((total + noise_var * counts) / strongest_sums, axis=-1, keepdims=True)
    power: Array = np.maximum(level * root - noise_var, 0)
    return power


def equalise(values: Array, noise_var: Array) -> tuple[Array, Array]:
    """An MMSE equaliser for values of mean square 1 that were spread by an orthogonal transform.

    Both are [batch, value]. Returns the values to undo the transform on, and the variance, [batch, 1], of the
    error that each then has.
    """
    weights = 1 / (1 + noise_var)
    mean_weight = weights.mean(1, keepdims=True)
    return values * weights / mean_weight, np.mean(noise_var * weights, 1, keepdims=True) / mean_weight
