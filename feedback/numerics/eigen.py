"""The strongest eigenvectors of each subband's Σ HᴴH."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from feedback.arrays import Array
from feedback.numerics.threads import map_rows

SQUARING_LIMIT = 32
"""The largest Gram matrix for which repeated squaring beats LAPACK."""
LEAST_EIGENVALUE = 1e-6
"""Below this share of the strongest eigenvalue, single precision leaves only rounding errors."""
LEAST_REMAINDER = 1e-8
"""Gram-Schmidt is trusted while a vector keeps this share of its energy."""


class _Shared(NamedTuple):
    h: Array
    found: dict[tuple[int, int], tuple[Array, Array]]


_SHARED: ContextVar[_Shared | None] = ContextVar("shared eigenvectors", default=None)


def by_subband(h: Array, subband_tones: int) -> Array:
    """[batch, subcarrier, rx, tx] as [batch, subband, tone · rx, tx]; a short last subband gets zero rows."""
    batch, tones, rx, tx = h.shape
    subband_tones = min(subband_tones, tones)
    if missing := -tones % subband_tones:
        h = np.pad(h, ((0, 0), (0, missing), (0, 0), (0, 0)))
    return h.reshape(batch, -1, subband_tones * rx, tx)


def subband_eigenvectors(h: Array, subband_tones: int, layers: int) -> tuple[Array, Array]:
    """h: [batch, subcarrier, rx, tx], complex64.

    Returns orthonormal eigenvectors, [batch, subband, tx, layer], and their eigenvalues,
    [batch, subband, layer], the strongest first. An eigenvector's phase is arbitrary. Where a subband has
    fewer directions than layers, the spare eigenvectors complete the orthonormal set, with eigenvalue 0.
    """
    shared = _SHARED.get()
    if shared is None or h.__array_interface__ != shared.h.__array_interface__:
        return _subband_eigenvectors(h, subband_tones, layers)
    if (subband_tones, layers) not in shared.found:
        shared.found[subband_tones, layers] = _subband_eigenvectors(h, subband_tones, layers)
    vectors, values = shared.found[subband_tones, layers]
    return vectors.copy("K"), values.copy()


@contextmanager
def sharing_eigenvectors(h: Array) -> Iterator[None]:
    """Within it, the eigenvectors of that read-only array are found once, however many codecs ask."""
    token = _SHARED.set(_Shared(h, {}))
    try:
        yield
    finally:
        _SHARED.reset(token)


def _subband_eigenvectors(h: Array, subband_tones: int, layers: int) -> tuple[Array, Array]:
    rows = by_subband(h.astype(np.complex64, copy=False), subband_tones)
    vectors, values = map_rows(lambda a: _strongest(a, layers), rows.reshape(-1, *rows.shape[2:]))
    values[values < LEAST_EIGENVALUE * values[:, :1]] = 0
    return vectors.reshape(*rows.shape[:2], layers, -1).swapaxes(-1, -2), values.reshape(len(h), -1, layers)


def orthonormal(vectors: Array) -> Array:
    """Gram-Schmidt on [..., layer, entry], with no more layers than entries. Returns complex64.

    A vector that is zero, or that lies in the span of the earlier ones, is replaced by an arbitrary one.
    """
    result = np.array(vectors, np.complex64, order="C")
    dependent = np.zeros(vectors.shape[:-2], bool)
    for layer in range(vectors.shape[-2]):
        v = result[..., layer, :]
        before = np.vecdot(v, v).real
        for _ in range(2):  # the second pass removes the rounding errors of the first
            for earlier in range(layer):
                v -= np.vecdot(result[..., earlier, :], v)[..., None] * result[..., earlier, :]
        after = np.vecdot(v, v).real if layer else before
        vanished = after < LEAST_REMAINDER * before + 1e-30
        v *= 1 / np.sqrt(np.where(vanished, 1, after))[..., None]
        dependent |= vanished
    if dependent.any():
        result[dependent] = _orthonormal_by_qr(vectors[dependent])
    return result


def _orthonormal_by_qr(vectors: Array) -> Array:
    """Slower than Gram-Schmidt, but orthonormal at any rank. vectors: [matrix, layer, entry]."""
    layers, size = vectors.shape[-2:]
    # A zero vector becomes a chirp, which favours no antenna and no beam.
    chirps = np.exp(1j * np.sqrt(2 + np.arange(layers))[:, None] * np.arange(size) ** 2)
    q, r = np.linalg.qr(np.where(vectors.any(axis=-1, keepdims=True), vectors, chirps).mT)
    signs = np.where(np.diagonal(r, axis1=-2, axis2=-1).real < 0, -1, 1)
    same_phases: Array = q.mT * signs[..., None]
    return same_phases


def _strongest(a: Array, layers: int) -> tuple[Array, Array]:
    """Right singular vectors, [matrix, layer, tx], and squared singular values of a: [matrix, row, tx]."""
    conjugate = a.conj()
    rows, tx = a.shape[1:]
    if rows == layers == 1:
        return orthonormal(conjugate), np.vecdot(a, a).real
    if layers <= rows < tx:  # the smaller Gram matrix has the same eigenvalues
        left, values = _of_gram(a @ conjugate.swapaxes(1, 2), layers)
        return orthonormal(left @ conjugate), values
    vectors, values = _of_gram(conjugate.swapaxes(1, 2) @ a, layers)
    return orthonormal(vectors), values


def _of_gram(gram: Array, layers: int) -> tuple[Array, Array]:
    if gram.shape[-1] <= SQUARING_LIMIT:
        from feedback.numerics.squaring import strongest_by_squaring

        found: tuple[Array, Array] = strongest_by_squaring(gram, layers)
        return found
    from scipy.linalg import eigh

    wanted = [gram.shape[-1] - layers, gram.shape[-1] - 1]
    pairs = [eigh(matrix, subset_by_index=wanted, check_finite=False) for matrix in gram]
    values, vectors = (np.stack(column)[..., ::-1] for column in zip(*pairs, strict=True))
    return vectors.swapaxes(1, 2), np.maximum(values, 0)
