"""Dominant eigenvectors of many small Hermitian matrices, by repeated squaring.

G, G², G⁴, … tends to a multiple of v vᴴ. The matrices lie side by side in the last axis, so that each step
is one vector instruction across them; LAPACK takes them one at a time, at about ten times the cost.

The helpers are inlined. Called, they round one way when just compiled and another when read from Numba's
cache, so that the first run after installing would differ from the later ones.
"""

import numpy as np
from numba import njit

from feedback.arrays import Array

LANES = 64
MAX_SQUARINGS = 18  # separates eigenvalues that differ by one part in 30,000; closer ones serve equally well
RANK_ONE = 0.9999  # ‖G²‖²/‖G‖⁴ at which the other eigenvalues are down to 1 % of the first in G
NEGLIGIBLE = 1e-30  # anything smaller counts as zero, since its inverse may overflow


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _load(matrix: Array, g: Array, lane: int) -> None:
    """Copies a matrix into one lane of g: [re/im, row, column, lane], scaled so that no entry exceeds 1.

    The trace would not do as the scale: once the rank is used up, the matrix is rounding errors of any sign.
    """
    total = np.float32(0)
    for part in matrix.reshape(-1).view(np.float32):
        total += abs(part)
    scale = np.float32(1 / total if total > NEGLIGIBLE else 0)
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            g[0, i, j, lane], g[1, i, j, lane] = matrix[i, j].real * scale, matrix[i, j].imag * scale


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _normalise(g: Array, norm: Array) -> None:
    """Scales g: [re/im, row, column, lane] to unit Frobenius norm, and leaves the old ‖g‖² in `norm`."""
    flat = g.reshape(-1, len(norm))
    scale = np.empty_like(norm)
    norm[:] = 0
    for entry in range(len(flat)):
        for lane in range(len(norm)):
            norm[lane] += flat[entry, lane] ** 2
    for lane in range(len(norm)):
        scale[lane] = 1 / np.sqrt(norm[lane]) if norm[lane] > NEGLIGIBLE else 0
    for entry in range(len(flat)):
        for lane in range(len(norm)):
            flat[entry, lane] *= scale[lane]


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _square(g: Array, out: Array) -> None:
    """Writes g gᴴ, which is g² for a Hermitian g, to `out`. Both are [re/im, row, column, lane]."""
    size, lanes = g.shape[2:]
    re, im = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    for i in range(size):
        for j in range(i + 1):
            re[:] = 0
            im[:] = 0
            for k in range(size):
                for lane in range(lanes):
                    ar, ai, br, bi = g[0, i, k, lane], g[1, i, k, lane], g[0, j, k, lane], g[1, j, k, lane]
                    re[lane] += ar * br + ai * bi
                    im[lane] += ai * br - ar * bi
            for lane in range(lanes):
                out[0, i, j, lane], out[1, i, j, lane] = re[lane], im[lane]
            for lane in range(lanes):
                out[0, j, i, lane], out[1, j, i, lane] = re[lane], -im[lane]


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _read_vector(g: Array, lane: int, v: Array) -> None:
    """The unit vector along the largest column of g², for one lane."""
    size, best, norm = len(v), 0, 0.0
    for i in range(size):
        if g[0, i, i, lane] > g[0, best, best, lane]:
            best = i
    for i in range(size):
        total = 0j
        for k in range(size):
            column = complex(g[0, k, best, lane], g[1, k, best, lane])
            total += complex(g[0, i, k, lane], g[1, i, k, lane]) * column
        v[i] = total
        norm += total.real**2 + total.imag**2
    scale = 1 / np.sqrt(norm) if norm > NEGLIGIBLE else 0.0
    for i in range(size):
        v[i] *= scale


@njit(cache=True, nogil=True, fastmath=True)
def strongest_by_squaring(gram: Array, layers: int) -> tuple[Array, Array]:
    """The strongest eigenvectors, [matrix, layer, size], and their eigenvalues, [matrix, layer].

    gram: [matrix, size, size], complex64. Each eigenvector that is found is subtracted from it, in place.
    Past a matrix's rank, the vectors are arbitrary and may be zero.
    """
    count, size = gram.shape[:2]
    vectors = np.empty((count, layers, size), np.complex64)
    values = np.empty((count, layers), np.float32)
    g, squared = np.zeros((2, size, size, LANES), np.float32), np.zeros((2, size, size, LANES), np.float32)
    norm = np.empty(LANES, np.float32)
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for layer in range(layers):
            for lane in range(lanes):
                _load(gram[first + lane], g, lane)
            _normalise(g, norm)
            for _ in range(MAX_SQUARINGS):
                _square(g, squared)
                g, squared = squared, g
                _normalise(g, norm)
                unfinished = 0
                for lane in range(lanes):
                    unfinished += 0 < norm[lane] < RANK_ONE
                if not unfinished:
                    break
            for lane in range(lanes):
                v, matrix, value = vectors[first + lane, layer], gram[first + lane], np.float32(0)
                _read_vector(g, lane, v)
                for i in range(size):
                    for j in range(size):
                        value += (v[i].conjugate() * matrix[i, j] * v[j]).real
                values[first + lane, layer] = max(value, np.float32(0))
                if layer + 1 < layers:
                    for i in range(size):
                        for j in range(size):
                            matrix[i, j] -= value * v[i] * v[j].conjugate()
    return vectors, values
