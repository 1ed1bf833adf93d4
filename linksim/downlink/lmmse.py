"""The SINR of an LMMSE receiver with several streams."""

import numpy as np
from numba import njit

from feedback.arrays import Array


@njit(cache=True, nogil=True, fastmath=True)
def lmmse_sinr(effective: Array, first_stream: Array, layers: int, snr: float) -> tuple[Array, Array]:
    """SINR_i = 1/[(I + snr · EᴴE)⁻¹]_ii − 1 for each user's own streams, and their received power.

    effective: E = H W, [batch, subcarrier, rx, stream]. Returns [batch, subcarrier, layer] and [batch].
    """
    batch, tones, rx, streams = effective.shape
    sinr, power = np.empty((batch, tones, layers), np.float32), np.empty(batch, np.float32)
    lower, column = np.empty((streams, streams), np.complex128), np.empty(streams, np.complex128)
    pivot = np.empty(streams)  # reciprocals of the Cholesky factor's diagonal
    for b in range(batch):
        first, received = first_stream[b], 0.0
        for k in range(tones):
            for i in range(streams):
                for j in range(i + 1):
                    entry = 0j
                    for r in range(rx):
                        entry += np.complex128(effective[b, k, r, i]).conjugate() * effective[b, k, r, j]
                    if j == i and first <= i < first + layers:
                        received += entry.real
                    entry *= snr
                    for m in range(j):
                        entry -= lower[i, m] * lower[j, m].conjugate()
                    if j < i:
                        lower[i, j] = entry * pivot[j]
                    else:
                        pivot[i] = 1 / np.sqrt(1 + max(entry.real, 0.0))
            for own in range(first, first + layers):
                error = 0.0  # the squared norm of this column of the factor's inverse
                for i in range(own, streams):
                    entry = 1 + 0j if i == own else 0j
                    for m in range(own, i):
                        entry -= lower[i, m] * column[m]
                    column[i] = entry * pivot[i]
                    error += column[i].real ** 2 + column[i].imag ** 2
                sinr[b, k, own - first] = max(1 / error - 1, 0.0)
        power[b] = received / tones
    return sinr, power
