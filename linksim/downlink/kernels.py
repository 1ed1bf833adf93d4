"""The small Hermitian systems of zero forcing and of the LMMSE receiver, one per subband or tone.

LAPACK spends longer on calling each of them than on solving it, so they are compiled with Numba.
"""

import numpy as np
from numba import njit

from feedback.arrays import Array

LEAST_LOADING = 1e-9
"""Keeps two users who report the same codeword from making a matrix singular."""


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", inline="always")
def inverse_cholesky(matrix: Array, size: int, least_pivot: float, inverse: Array, done: int) -> None:
    """Sets the lower triangle of `inverse` to L⁻¹, where L Lᴴ = matrix, whose lower triangle becomes L.

    No pivot can truly be below `least_pivot`, so one that rounding has put there is raised to it. The first
    `done` rows of both are those of an earlier call.
    """
    for i in range(done, size):
        for j in range(i + 1):
            entry = matrix[i, j]
            for k in range(j):
                entry -= matrix[i, k] * matrix[j, k].conjugate()
            if j < i:
                matrix[i, j] = entry * inverse[j, j].real
            else:
                inverse[i, i] = 1 / np.sqrt(max(entry.real, least_pivot))
        for j in range(i):
            entry = 0j
            for k in range(j, i):
                entry -= matrix[i, k] * inverse[k, j]
            inverse[i, j] = entry * inverse[i, i].real


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def loaded_inverse(directions: Array, protected: Array, loading: Array, beams: Array) -> Array:
    """Fills `beams` with the unit-norm columns of V (VᴴV + diag(loading))⁻¹, for each drop and subband.

    directions and beams: [drop, user, subband, layer, tx], complex64. V's columns are the directions where
    `protected` is true, and the other beams are zero. protected and loading: [drop, user, subband, layer].
    Returns the number of columns of each V, [drop, subband].
    """
    drops, users, subbands, layers, tx = directions.shape
    most = users * layers
    real, imag = np.empty((most, tx)), np.empty((most, tx))  # V's columns, apart so that loops vectorise
    beam_real, beam_imag = np.empty(tx), np.empty(tx)
    gram, inverse = np.empty((most, most), np.complex128), np.empty((most, most), np.complex128)
    owner, streams = np.empty((most, 2), np.int64), np.empty((drops, subbands), np.int64)
    for drop in range(drops):
        for subband in range(subbands):
            size = 0
            for user in range(users):
                for layer in range(layers):
                    if not protected[drop, user, subband, layer]:
                        beams[drop, user, subband, layer] = 0
                        continue
                    for port in range(tx):
                        entry = directions[drop, user, subband, layer, port]
                        real[size, port], imag[size, port] = entry.real, entry.imag
                    owner[size, 0], owner[size, 1] = user, layer
                    size += 1
            streams[drop, subband] = size

            for i in range(size):
                for j in range(i + 1):
                    re = im = 0.0
                    for port in range(tx):
                        re += real[i, port] * real[j, port] + imag[i, port] * imag[j, port]
                        im += real[i, port] * imag[j, port] - imag[i, port] * real[j, port]
                    gram[i, j] = complex(re, im)
                gram[i, i] += max(loading[drop, owner[i, 0], subband, owner[i, 1]], LEAST_LOADING)
            inverse_cholesky(gram, size, LEAST_LOADING, inverse, 0)

            for j in range(size):
                beam_real[:], beam_imag[:] = 0, 0
                for i in range(size):
                    weight = 0j  # entry (i, j) of L⁻ᴴ L⁻¹
                    for k in range(max(i, j), size):
                        weight += inverse[k, i].conjugate() * inverse[k, j]
                    for port in range(tx):
                        beam_real[port] += weight.real * real[i, port] - weight.imag * imag[i, port]
                        beam_imag[port] += weight.real * imag[i, port] + weight.imag * real[i, port]
                power = 1e-300
                for port in range(tx):
                    power += beam_real[port] ** 2 + beam_imag[port] ** 2
                scale, beam = 1 / np.sqrt(power), beams[drop, owner[j, 0], subband, owner[j, 1]]
                for port in range(tx):
                    beam[port] = complex(scale * beam_real[port], scale * beam_imag[port])
    return streams


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def lmmse_sinr(effective: Array, first_stream: Array, snr: Array, layers: int) -> tuple[Array, Array]:
    """SINR_i = 1/[(I + snr · EᴴE)⁻¹]_ii − 1 for each user's own streams, and their received power.

    effective: E = H W, [batch, subcarrier, rx, stream]. first_stream and snr: [batch].
    Returns [batch, subcarrier, layer] and [batch].
    """
    batch, tones, rx, streams = effective.shape
    sinr, power = np.empty((batch, tones, layers), np.float32), np.empty(batch, np.float32)
    matrix, inverse = np.empty((streams, streams), np.complex128), np.empty((streams, streams), np.complex128)
    for user in range(batch):
        first, received = first_stream[user], 0.0
        for tone in range(tones):
            e = effective[user, tone]
            for i in range(streams):
                for j in range(i + 1):
                    entry = 0j
                    for antenna in range(rx):
                        entry += np.complex128(e[antenna, i]).conjugate() * e[antenna, j]
                    matrix[i, j] = snr[user] * entry
                if first <= i < first + layers:
                    received += entry.real
                    sinr[user, tone, i - first] = snr[user] * entry.real  # without interference
                matrix[i, i] += 1
            inverse_cholesky(matrix, streams, 1.0, inverse, 0)
            for own in range(first, first + layers):
                if sinr[user, tone, own - first] < 1e-9:
                    continue  # the formula would round so small a SINR to 0
                mean_square_error = 0.0
                for i in range(own, streams):
                    mean_square_error += inverse[i, own].real ** 2 + inverse[i, own].imag ** 2
                sinr[user, tone, own - first] = max(1 / mean_square_error - 1, 0.0)
        power[user] = received / tones
    return sinr, power
