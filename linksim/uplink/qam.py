"""The QAM constellations of TS 38.211, clause 5.1, and their exact bit likelihoods."""

from functools import cache, reduce

import numpy as np

from feedback.arrays import Array


def modulate(bits: Array, order: int) -> Array:
    """bits: [batch, use · order], uint8. Returns [batch, use], complex64, of expected energy 1."""
    axes = bits.reshape(len(bits), -1, order // 2, 2)  # even bits choose the real part, odd the imaginary
    label = reduce(np.bitwise_or, (axes[:, :, bit] << bit for bit in range(order // 2)))
    symbols: Array = _levels(order).take(label).view(np.complex64)[..., 0]
    return symbols


def demodulate(symbols: Array, noise_var: Array, order: int) -> Array:
    """symbols and their noise_var: [batch, use]. Returns ln P(0)/P(1): [batch, use · order], float32."""
    levels = _levels(order)
    axes, precision = symbols.view(np.float32), np.repeat(1 / noise_var, 2, axis=1)
    if order == 2:
        linear: Array = 4 * levels[0] * axes * precision
        return linear
    log_likelihood = [(2 * axes - level) * level * precision for level in levels]
    llr = np.empty((len(symbols), symbols.shape[1], order // 2, 2), np.float32)
    for bit in range(order // 2):
        zero, one = (
            reduce(_log_add, (term for label, term in enumerate(log_likelihood) if label >> bit & 1 == value))
            for value in (0, 1)
        )
        llr[:, :, bit] = (zero - one).reshape(len(symbols), -1, 2)
    return llr.reshape(len(symbols), -1)


def _log_add(a: Array, b: Array) -> Array:
    """`np.logaddexp` from vectorised functions. The floor keeps them clear of slow subnormal numbers."""
    total: Array = np.maximum(a, b) + np.log(1 + np.exp(np.maximum(-np.abs(a - b), -30)))
    return total


@cache
def _levels(order: int) -> Array:
    """One axis's amplitude for each label, float32. The label's lowest bit is the first one sent."""
    bits = order // 2
    labels = np.arange(2**bits)
    levels = np.zeros(len(labels))
    for bit in reversed(range(bits)):
        levels = (1 - 2 * (labels >> bit & 1)) * (2 ** (bits - 1 - bit) - levels)
    levels /= np.sqrt(2 * np.mean(levels**2))
    return levels.astype(np.float32)
