"""Real values on complex channel uses: two to a use, and repeated to fill what is left."""

import numpy as np

from feedback.arrays import Array, unit_norm
from linksim.uplink.radio import Equalised
from linksim.uplink.repetition import add_repeats, repeat


def modulate(values: Array, uses: int) -> Array:
    """values: [batch, value], float32. Returns [batch, use], complex64, of mean energy 1 in each report."""
    count = values.shape[1]
    # In float64, the energy of any float32 report neither overflows nor vanishes.
    scaled = (unit_norm(values.astype(np.float64)) * np.sqrt(count)).astype(np.float32)
    reals: Array = repeat(scaled, 2 * uses) * _amplitudes(count, uses)
    return reals.view(np.complex64)


def demodulate(received: Equalised, count: int) -> tuple[Array, Array]:
    """Combines each value's repeats by MRC.

    Returns the unbiased values and their noise variance, each [batch, value], float32, in units where the
    values that were sent have a mean square of 1.
    """
    amplitudes = _amplitudes(count, received.symbols.shape[1])
    weights = np.repeat(2 / received.noise_var, 2, axis=1) * amplitudes
    variance = 1 / add_repeats(weights * amplitudes, count)
    values = add_repeats(weights * received.symbols.view(np.float32), count) * variance
    if received.shared_var is not None:
        # An error that the repeats share adds up in amplitude rather than in power.
        shares = weights * amplitudes * repeat(variance, len(amplitudes))
        errors = shares * np.repeat(np.sqrt(received.shared_var), 2, axis=1)
        variance += add_repeats(errors, count) ** 2 - add_repeats(errors**2, count)
    return values, variance


def _amplitudes(count: int, uses: int) -> Array:
    """[2 · use]. Every value gets the same energy: one with fewer repeats is sent louder."""
    repeats = add_repeats(np.ones((1, 2 * uses), np.float32), count)
    amplitudes: Array = np.sqrt(uses / count / repeat(repeats, 2 * uses))[0]
    return amplitudes
