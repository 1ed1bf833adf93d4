"""What the waves are fitted to. A precoder's phase and size on each subband are free, so the target moves."""

import math

import numpy as np
from numba import njit

from feedback.arrays import Array
from feedback.codecs.pursuit.waves import power

SIZE_FREEDOM = 0.45
"""How far a subband's target follows the size of the estimate. At 1, weak subbands would be given up."""
LEAST_SGCS = 0.3
"""A subband's target is sized as if its estimate were at least this good."""


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def retarget(wanted: Array, earlier: Array, target: Array, residual: Array) -> float:
    """Moves the target to the multiple of each wanted vector that suits the estimate, target − residual.

    All are [subband, tx], and `wanted` has a norm of 1. earlier: [layer, subband, tx], the unit vectors of
    the layers already coded. The BS removes their directions, so the estimate may hold any amount of them.
    Returns the estimate's SGCS.
    """
    subbands, tx = wanted.shape
    total = 0.0
    for subband in range(subbands):
        vector = residual[subband]  # first the estimate, and then the new residual
        for port in range(tx):
            vector[port] = target[subband, port] = target[subband, port] - vector[port]
        _remove_earlier(vector, earlier, subband)
        match = _inner(wanted[subband], vector) * subbands + 1e-12
        energy = _inner(vector, vector).real * subbands + 1e-18
        sgcs = power(match) / energy
        total += sgcs
        size = 1 + SIZE_FREEDOM * (math.sqrt(energy / max(sgcs, LEAST_SGCS)) - 1)
        factor = np.complex64(match * (size / abs(match)))
        for port in range(tx):
            vector[port] = factor * wanted[subband, port] - vector[port]
        _remove_earlier(vector, earlier, subband)
        for port in range(tx):
            target[subband, port] += vector[port]
    return float(total / subbands)


@njit(cache=True, nogil=True, fastmath=True)
def _remove_earlier(vector: Array, earlier: Array, subband: int) -> None:
    for layer in range(len(earlier)):
        along = _inner(earlier[layer, subband], vector)
        for port in range(len(vector)):
            vector[port] -= along * earlier[layer, subband, port]


@njit(cache=True, nogil=True, fastmath=True)
def _inner(a: Array, b: Array) -> np.complex64:
    """aᴴb."""
    total = np.complex64(0)
    for index in range(len(a)):
        total += np.conj(a[index]) * b[index]
    return total
