"""The strongest eigenvectors of each subband's Σ HᴴH."""

import numpy as np

from feedback.arrays import Array


def by_subband(h: Array, subband_tones: int) -> Array:
    """[batch, subcarrier, rx, tx] as [batch, subband, tone · rx, tx]; a short last subband gets zero rows."""
    batch, tones, rx, tx = h.shape
    if missing := -tones % subband_tones:
        h = np.pad(h, ((0, 0), (0, missing), (0, 0), (0, 0)))
    return h.reshape(batch, -1, subband_tones * rx, tx)


def subband_eigenvectors(h: Array, subband_tones: int, layers: int) -> tuple[Array, Array]:
    """h: [batch, subcarrier, rx, tx], complex64.

    Returns unit eigenvectors, [batch, subband, tx, layer], and their eigenvalues, [batch, subband, layer],
    the strongest first. An eigenvector's phase is arbitrary.
    """
    _, singular, vh = np.linalg.svd(by_subband(h, subband_tones), full_matrices=False)
    return vh[..., :layers, :].conj().swapaxes(-1, -2), singular[..., :layers] ** 2
