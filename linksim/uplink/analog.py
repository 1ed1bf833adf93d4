"""Real values on complex channel uses: two to a use, and repeated to fill what is left."""

import numpy as np

from feedback.arrays import Array, unit_norm
from linksim.uplink.repetition import add_repeats, repeat


def modulate(values: Array, uses: int) -> Array:
    """values: [batch, value], float32. Returns [batch, use], complex64, of mean energy 1 in each report."""
    count = values.shape[1]
    # In float64, the energy of any float32 report neither overflows nor vanishes.
    scaled = (unit_norm(values.astype(np.float64)) * np.sqrt(count)).astype(np.float32)
    reals: Array = repeat(scaled, 2 * uses) * _amplitudes(count, uses)
    return reals.view(np.complex64)


def demodulate(symbols: Array, noise_var: Array, count: int) -> tuple[Array, Array]:
    """Combines each value's repeats by MRC. symbols and their noise_var: [batch, use].

    Returns the unbiased values and their noise variance, each [batch, value], float32, in units where the
    values that were sent have a mean square of 1.
    """
    amplitudes = _amplitudes(count, symbols.shape[1])
    weights = np.repeat(2 / noise_var, 2, axis=1) * amplitudes
    variance = 1 / add_repeats(weights * amplitudes, count)
    return add_repeats(weights * symbols.view(np.float32), count) * variance, variance


def _amplitudes(count: int, uses: int) -> Array:
    """[2 · use]. Every value gets the same energy: one with fewer repeats is sent louder."""
    repeats = add_repeats(np.ones((1, 2 * uses), np.float32), count)
    return np.sqrt(uses / count / repeat(repeats, 2 * uses))[0]
